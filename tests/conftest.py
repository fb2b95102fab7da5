# Importing submitit closes every logging handler. After dm_control has added its own, that would
# close the stream into which pytest captures.
import submitit  # noqa: F401
