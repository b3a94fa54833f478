"""The `hf-absa` command line. Commands import large libraries only when they run, so that `--help` is fast."""
