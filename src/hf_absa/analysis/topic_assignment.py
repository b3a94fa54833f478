"""Add topics to the results of a completed run."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

from hf_absa.io.output import Results
from hf_absa.io.reviews import ReviewFile
from hf_absa.io.rows import Row, RowResult
from hf_absa.topics import Review
from hf_absa.topics.selection import TopicSelection


def assign_topics(
    selection: TopicSelection, reviews: ReviewFile, iter_results: Callable[[str], Results], path: Path
) -> Callable[[], Iterator[RowResult]]:
    """Write the results with their topics to the temporary file `path`, and return a function that reads them.

    `iter_results` starts a pass over the results, with the description of its progress bar.
    """

    def get_review(pair: tuple[Row, RowResult]) -> Review:
        return Review(reviews.get_texts(pair[0]), pair[1].tuples, pair[1].language)

    def sample_reviews() -> Iterator[Review]:
        yield from map(get_review, iter_results("Discovering topics"))

    def read_results() -> Iterator[RowResult]:
        with path.open(encoding="ascii") as file:
            yield from (RowResult(*json.loads(line)) for line in file)

    pairs = selection.create_assigner(sample_reviews()).assign_rows(iter_results("Assigning topics"), get_review)
    with path.open("w", encoding="ascii") as file:
        file.writelines(json.dumps(result) + "\n" for _, result in pairs)
    return read_results
