"""Train DASTER: `accelerate launch recipes/train_daster.py [--config NAME] [--SETTING VALUE ...]`."""

from pathlib import Path

from hf_absa.models.daster import DasterModel
from hf_absa.training.recipe import main

if __name__ == "__main__":
    main(DasterModel, Path(__file__).parent / "configs" / "daster" / "paper.yaml")
