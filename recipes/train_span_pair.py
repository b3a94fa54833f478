"""Train SpanPair: `accelerate launch recipes/train_span_pair.py [--config NAME] [--SETTING VALUE ...]`."""

from pathlib import Path

from hf_absa.models.span_pair import SpanPairModel
from hf_absa.training.recipe import main

if __name__ == "__main__":
    main(SpanPairModel, Path(__file__).parent / "configs" / "span_pair" / "roberta-base.yaml")
