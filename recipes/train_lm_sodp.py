"""Train LM-SODP: `accelerate launch recipes/train_lm_sodp.py [--config NAME] [--SETTING VALUE ...]`."""

from pathlib import Path

from hf_absa.models.lm_sodp import LmSodpModel
from hf_absa.training.recipe import main

if __name__ == "__main__":
    main(LmSodpModel, Path(__file__).parent / "configs" / "lm_sodp" / "paper.yaml")
