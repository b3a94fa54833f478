"""Label raw reviews with a trained model. The output is a model-labelled dataset that any recipe can train on."""

import argparse
from pathlib import Path

from hf_absa.data.unlabelled import TEXT_DATASETS, load_texts
from hf_absa.loading import load_pipeline
from hf_absa.training.distillation import label_texts

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", nargs="+", help=f"A .txt file, a benchmark, or one of: {', '.join(TEXT_DATASETS)}.")
    parser.add_argument("--teacher", required=True, help="A bundled model, a Hub id or a directory.")
    parser.add_argument("--output", required=True, type=Path, help="A new JSON Lines file.")
    parser.add_argument("--backend", choices=["onnx", "torch"], help="The default is the fastest.")
    parser.add_argument("--explicit-only", action="store_true", help="Keep only sentences with an explicit tuple.")
    arguments = parser.parse_args()
    if arguments.output.exists():
        parser.error(f"{arguments.output} exists. Delete it, or choose another name.")
    texts = [text for name in arguments.texts for text in load_texts(name)]
    teacher = load_pipeline("aste", arguments.teacher, arguments.backend)
    row_count = label_texts([teacher], texts, arguments.output, explicit_only=arguments.explicit_only)
    print(f"Wrote {row_count} model-labelled sentences to {arguments.output}.")
