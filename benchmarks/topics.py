"""Score described and discovered topics on the negative tuples of model-labelled sets, and on people's clusters.

The directory contains `topics/DOMAIN.jsonl` with `topics/DOMAIN.topics.csv`, and the Garmin Connect problem reports
that Wei et al. (ICTAI 2023) clustered, as `app_reviews/garmin.problem_clusters.csv`. No encoder is trained on them.
"""

import argparse
import csv
import json
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import Any

from sklearn.metrics import adjusted_mutual_info_score, f1_score

from hf_absa.loading import load_pipeline
from hf_absa.schema import GENERAL_TOPIC
from hf_absa.text.languages import detect_language
from hf_absa.topics import Review, Topic, TopicAssigner, discover_topics, read_topics
from hf_absa.training.records import describe_script


def select_complaints(text: str, tuples: list[dict[str, Any]], language: str | None) -> Review:
    return Review({"text": text}, [dict(item) for item in tuples if item["polarity"] == "negative"], language)


def predict_topics(topics: list[Topic], reviews: list[Review]) -> list[list[str]]:
    """Return the topic of each tuple of each review, with an empty string for no topic."""
    assigned = TopicAssigner(topics).assign_rows(reviews, lambda review: review)
    return [[item["topic"] or "" for item in review.tuples] for review in assigned]


def score_labelled_set(file: Path) -> dict[str, float]:
    rows = [json.loads(line) for line in file.read_text(encoding="utf-8").split("\n") if line]
    reviews = [select_complaints(row["text"], row["tuples"], "en") for row in rows]
    expected = [item["topic"] for review in reviews for item in review.tuples]
    topics, discovered_topics = read_topics(file.with_suffix(".topics.csv")), discover_topics(reviews)
    described, discovered = (list(chain(*predict_topics(item, reviews))) for item in (topics, discovered_topics))
    return {
        "tuples": len(expected),
        "described_f1": f1_score(expected, described, labels=[topic.name for topic in topics], average="micro"),
        "discovered_ami": adjusted_mutual_info_score(expected, discovered),
        "discovered_topics": len(discovered_topics),
    }


def score_review_clusters(file: Path) -> dict[str, float]:
    """Compare each review's most frequent specific topic, under default settings, with the people's cluster."""
    with file.open(encoding="utf-8", newline="") as lines:
        rows = list(csv.DictReader(lines))
    texts = [row["data"] for row in rows]
    predictions = load_pipeline("aste")(texts, implicit=True)
    reviews = list(map(select_complaints, texts, predictions, map(detect_language, texts)))
    topics = discover_topics(reviews)
    unspecific = ("", GENERAL_TOPIC)
    counts = [Counter(name for name in names if name not in unspecific) for names in predict_topics(topics, reviews)]
    actual = [max(count, key=count.__getitem__, default="") for count in counts]
    score = adjusted_mutual_info_score([row["ground_truth"] for row in rows], actual)
    return {"reviews": len(rows), "discovered_ami": score, "discovered_topics": len(topics)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--output", type=Path, default=Path("results/topics/accuracy.json"))
    args = parser.parse_args()
    provenance = describe_script()
    scores = {file.stem: score_labelled_set(file) for file in sorted(args.directory.glob("topics/*.jsonl"))}
    scores["garmin"] = score_review_clusters(args.directory / "app_reviews" / "garmin.problem_clusters.csv")
    args.output.parent.mkdir(parents=True, exist_ok=True)
    args.output.write_text(json.dumps(provenance | {"scores": scores}, indent=2) + "\n", encoding="utf-8")
    print(json.dumps(scores, indent=2))


if __name__ == "__main__":
    main()
