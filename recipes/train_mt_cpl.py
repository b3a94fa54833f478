"""Train MT-CPL: `accelerate launch recipes/train_mt_cpl.py [--config NAME] [--SETTING VALUE ...]`."""

from pathlib import Path

from hf_absa.models.mt_cpl import MtCplModel
from hf_absa.training.recipe import main

if __name__ == "__main__":
    main(MtCplModel, Path(__file__).parent / "configs" / "mt_cpl" / "paper.yaml")
