"""The accuracy of int8: test F1 on both backends, and how many texts change with the batch."""

import argparse
from statistics import fmean

import hf_absa
from hf_absa.loading import load_pipeline
from hf_absa.pipelines.backend_selection import BACKENDS

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="fast", help="A bundled model, a Hub id or a directory.")
    model = parser.parse_args().model
    datasets = [hf_absa.load_benchmark(f"aste-v2/{name}")["test"] for name in ("14res", "14lap", "15res", "16res")]

    def remove_scores(tuples: list[dict]) -> list[dict]:
        return [item | {"score": None} for item in tuples]

    print("| Backend | Mean F1 | Texts whose tuples differ alone | Texts whose scores do |\n|---|---|---|---|")
    for backend in BACKENDS:
        pipe = load_pipeline("aste", model, backend, "cpu")
        results = [pipe(data["text"]) for data in datasets]
        f1 = fmean(
            hf_absa.score_tuples(rows, data["tuples"])["f1"] for rows, data in zip(results, datasets, strict=True)
        )
        alone = [pipe(text) for data in datasets for text in data["text"]]
        pairs = list(zip((row for rows in results for row in rows), alone, strict=True))
        changed = sum(remove_scores(first) != remove_scores(second) for first, second in pairs)
        print(f"| {backend} | {100 * f1:.2f} | {changed} | {sum(first != second for first, second in pairs)} |")
