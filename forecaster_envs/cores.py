"""How much of the machine this process may use."""

import os


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):  # a cluster job may own few of the machine's CPUs
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
