"""Score the prior of a DASTER checkpoint without the model, and print the record as JSON."""

import argparse
import json

import hf_absa
from hf_absa.loading import load_pipeline
from hf_absa.schema import TASKS, filter_explicit_tuples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="A directory or a Hub id. HF_ABSA_LLM overrides its language model.")
    parser.add_argument("--benchmark", default="aste-v2/14res")
    args = parser.parse_args()

    pipe = load_pipeline(("aste", "aoe"), args.model, "torch")
    config, processor = pipe.model.config, pipe.text_processor
    processor.predict = lambda model, features, threshold: [feature["prior"] for feature in features]
    record = {"llm": processor.prior.llm.name, "prior_style": config.prior_style, "prior_views": config.prior_views}
    dataset = hf_absa.load_benchmark(args.benchmark)
    for split in ("validation", "test"):
        processor.counts.clear()
        gold = [filter_explicit_tuples(row) for row in dataset[split]["tuples"]]
        predictions = pipe(dataset[split]["text"], threshold=0)
        record[split] = hf_absa.score_tuples(predictions, gold, TASKS[pipe.task].elements) | processor.counts
    print(json.dumps(record, indent=2))


if __name__ == "__main__":
    main()
