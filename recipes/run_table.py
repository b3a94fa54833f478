"""Run one of the tables in `tables/`. See docs/training.md, or pass --help."""

import sys
from pathlib import Path

from experiments.command import main

if __name__ == "__main__":
    sys.exit(main(Path(__file__).parent))
