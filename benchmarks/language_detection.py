"""Print the error rates of `detect_language` by text length, and its time per text.

    python benchmarks/language_detection.py sentences.jsonl

Each line of the file has a `text` and its `language`, as an ISO 639-1 code.
"""

import argparse
import json
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from hf_absa.text.languages import detect_language, load_identifier

MIN_LENGTHS = (0, 25, 50, 100)
NON_LATIN_LANGUAGES = ("ar", "hi", "ja", "ko", "ru", "th", "zh")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    with parser.parse_args().file.open(encoding="utf-8") as file:
        rows = list(map(json.loads, file))
    load_identifier()
    start = time.process_time()
    predictions = [detect_language(row["text"]) for row in rows]
    print(f"{1000 * (time.process_time() - start) / len(rows):.2f} ms per text")

    errors = defaultdict(list)
    for row, predicted in zip(rows, predictions, strict=True):
        expected = row["language"]
        group = "English" if expected == "en" else "non-Latin" if expected in NON_LATIN_LANGUAGES else "Latin"
        min_length = max(length for length in MIN_LENGTHS if length <= len(row["text"]))
        errors[group, min_length].append((predicted in (None, "en")) != (expected == "en"))
    for (group, min_length), is_misrouted in sorted(errors.items()):
        print(f"{group}, from {min_length} characters: {fmean(is_misrouted):.2%} of {len(is_misrouted):,} misrouted")


if __name__ == "__main__":
    main()
