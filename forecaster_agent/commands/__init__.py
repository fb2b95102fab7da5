"""One module for each subcommand of `forecaster`. Heavy imports wait until `run`."""
