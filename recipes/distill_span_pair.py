"""Train a SpanPair student on reviews labelled by teacher models, then on gold labels. See docs/training.md."""

from pathlib import Path

from hf_absa.models.span_pair import SpanPairModel
from hf_absa.training.distillation import DistillSettings, distill
from hf_absa.training.recipe import main

if __name__ == "__main__":
    main(SpanPairModel, Path(__file__).parent / "configs/distill/minilm.yaml", DistillSettings, distill)
