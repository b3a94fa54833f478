"""Break down a recorded run's test predictions: sub-task scores, slices and error classes."""

import argparse
import gzip
import json
from pathlib import Path

import hf_absa
from hf_absa.models.fssi import score_slices
from hf_absa.schema import TERMS, filter_explicit_tuples, get_term_span, make_tuple


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="A folder results/<method>/<family>/<subset>/<recipe>.")
    run = parser.parse_args().run

    test = hf_absa.load_benchmark("/".join(run.parts[-3:-1]))["test"]
    gold = [filter_explicit_tuples(row) for row in test["tuples"]]
    [file] = run.glob("*.predictions.jsonl.gz")
    saved = map(json.loads, gzip.decompress(file.read_bytes()).splitlines())
    # The records leave out the terms' text.
    predictions = [
        [make_tuple(text, *(get_term_span(item, term) for term in TERMS), polarity=item["polarity"]) for item in row]
        for text, row in zip(test["text"], saved, strict=True)
    ]
    print("| Part | Precision | Recall | F1 |\n|---|---|---|---|")
    for name, scores in (hf_absa.score_subtasks(predictions, gold) | score_slices(predictions, gold)).items():
        print(f"| `{name}` | {' | '.join(f'{100 * scores[key]:.2f}' for key in ('precision', 'recall', 'f1'))} |")
    print("\n| Error class | Count |\n|---|---|")
    for name, errors in hf_absa.classify_errors(predictions, gold).items():
        print(f"| `{name}` | {len(errors)} |")


if __name__ == "__main__":
    main()
