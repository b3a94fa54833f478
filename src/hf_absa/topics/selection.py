"""Resolve the `topics` option of `analyze` and `report`."""

from collections.abc import Callable, Iterable, Sequence
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from hf_absa.errors import InvalidValueError
from hf_absa.topics.assignment import TopicAssigner
from hf_absa.topics.definitions import Topic, read_topics, serialize_topics, validate_topics, write_topics
from hf_absa.topics.discovery import discover_topics
from hf_absa.topics.mentions import Review

if TYPE_CHECKING:
    from hf_absa.llm import LanguageModel

AUTO, NONE = "auto", "none"
#: `AUTO`, `NONE`, the path of a topics file, or topics and topic names.
TopicsOption = str | Path | Sequence[Topic | str]


class TopicSelection:
    """The caller's topics, or a request to discover them. The constructor validates both before any slow work.

    Args:
        topics: Anything but `NONE`.
        llm: The language model that names discovered topics, as for `load_language_model`.

    Attributes:
        is_discovered: Whether `topics` is `AUTO`.
        topics: The topics. Discovered ones are set by `create_assigner`.
    """

    def __init__(self, topics: TopicsOption, llm: "str | LanguageModel | None" = None) -> None:
        self.is_discovered = isinstance(topics, str) and topics == AUTO
        self.topics: list[Topic] = []
        if not isinstance(topics, str | Path):
            try:
                self.topics = validate_topics([Topic(item) if isinstance(item, str) else item for item in topics])
            except InvalidValueError as error:
                raise InvalidValueError(f"Invalid topics: {error} Correct `topics`.") from None
        elif not self.is_discovered:
            self.topics = read_topics(topics)
        self._llm = None
        if llm is not None:
            from hf_absa.llm import load_language_model

            self._llm = load_language_model(llm)

    def create_assigner(self, reviews: Iterable[Review]) -> TopicAssigner:
        """Return the assigner of the topics. `reviews` is read only for discovery."""
        if self.is_discovered:
            self.topics = discover_topics(reviews)
            if self._llm:
                from hf_absa.topics.llm_naming import rename_topics

                self.topics = rename_topics(self.topics, self._llm)
        return TopicAssigner(self.topics)

    def get_requested_names(self) -> list[str]:
        """Return the names that the caller listed, which are reported if they match nothing."""
        return [] if self.is_discovered else [topic.name for topic in self.topics]

    def save_discovered(self, stem: Path, on_note: Callable[[str], object]) -> None:
        """Write discovered topics to `STEM.topics.csv`. If a different file has that name, add a number."""
        if not self.is_discovered:
            return
        paths = (stem.with_name(f"{stem.name}.topics{f'-{number}' * (number > 1)}.csv") for number in count(1))
        content = serialize_topics(self.topics)
        path = next(path for path in paths if not path.exists() or (path.is_file() and path.read_bytes() == content))
        write_topics(path, self.topics)
        on_note(f"The discovered topics are in {path}. To rename, merge or reuse them, pass that file as `topics`.")


def select_topics(topics: TopicsOption | None, llm: "str | LanguageModel | None" = None) -> TopicSelection | None:
    """Return the selection for the option `topics`, or `None` if it is `None` or `NONE`."""
    is_auto, is_none = (isinstance(topics, str) and topics == keyword for keyword in (AUTO, NONE))
    if llm is not None and not is_auto:
        raise InvalidValueError("`topic_llm` names discovered topics, so `topics` must be auto.")
    return None if topics is None or is_none else TopicSelection(topics, llm)
