"""Train FSSI: `accelerate launch recipes/train_fssi.py [--config NAME] [--SETTING VALUE ...]`."""

from pathlib import Path

from hf_absa.models.fssi import FssiModel
from hf_absa.training.recipe import main

if __name__ == "__main__":
    main(FssiModel, Path(__file__).parent / "configs" / "fssi" / "paper.yaml")
