"""Score `hf-absa train` and SetFit ABSA with few labels, on domains outside the training data of `fast`.

Both train on the first reviews of DMASTE's validation split, and are scored on its test split. This requires
`pip install setfit` and `make parser`. Recorded runs are skipped.
"""

import argparse
import json
import tempfile
import time
from itertools import product
from pathlib import Path

import setfit_absa

import hf_absa
from hf_absa.data.validation import Labels
from hf_absa.evaluation.prediction import predict_dataset
from hf_absa.evaluation.scoring import EvaluationDataset, project_predictions
from hf_absa.schema import TASKS
from hf_absa.training import records


def run_hf_absa(examples, test, directory, args):
    model, details = "fast", {}
    if examples:
        result = hf_absa.train(Labels({"train": examples}, "aste"), directory / "model", start=model)
        model, details = str(result.folder or model), {"check": list(result.format_lines())}
    yield details
    triplets = predict_dataset(model, "aste", test)
    details["triplets"] = test.score(triplets)
    yield predict_dataset(model, "aste", test._replace(task="aesc"))


def run_setfit(examples, test, directory, args):
    model = setfit_absa.train_model(examples, directory, args.setfit_steps)
    yield {"steps": args.setfit_steps}
    yield setfit_absa.predict_aspects(model, test.texts)


SYSTEMS = {"hf-absa": run_hf_absa, "setfit": run_setfit}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    parser.add_argument("--domains", nargs="+", default=["book", "grocery"])
    parser.add_argument("--sizes", type=int, nargs="+", default=[0, 50, 150])
    parser.add_argument("--setfit-steps", type=int, default=100, help="Training steps for each of its two models.")
    parser.add_argument("--output", type=Path, default=Path("results/learning_curve"))
    args = parser.parse_args()
    script_description = records.describe_script()
    args.output.mkdir(parents=True, exist_ok=True)
    for system, domain, size in product(args.systems, args.domains, args.sizes):
        file = args.output / f"{system}-{domain}-{size}.json"
        # Without labels, SetFit has no model.
        if file.exists() or (system == "setfit" and not size):
            continue
        data = hf_absa.load_benchmark(f"dmaste/{domain}")
        test, start = EvaluationDataset(domain, data["test"].to_list()), time.monotonic()
        with tempfile.TemporaryDirectory() as temporary_directory:
            # Each system yields its details after training, and then its predictions.
            steps = SYSTEMS[system](data["validation"].to_list()[:size], test, Path(temporary_directory), args)
            details, minutes = next(steps), (time.monotonic() - start) / 60
            predictions = next(steps)
        gold = project_predictions([example["tuples"] for example in test.examples], "aesc")
        record = script_description | {
            "system": system,
            "domain": domain,
            "reviews": size,
            "minutes": round(minutes, 1),
        }
        record |= {"test": hf_absa.score_tuples(predictions, gold, TASKS["aesc"].elements, "string")} | details
        file.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
        print(json.dumps(record))


if __name__ == "__main__":
    main()
