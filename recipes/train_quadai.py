"""Train QuadAI: `accelerate launch recipes/train_quadai.py [--config NAME] [--SETTING VALUE ...]`."""

from pathlib import Path

from hf_absa.models.quadai import QuadAiModel
from hf_absa.training.recipe import main

if __name__ == "__main__":
    main(QuadAiModel, Path(__file__).parent / "configs" / "quadai" / "paper.yaml")
