"""Assign each tuple to the topic with the most similar embedding."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from hf_absa.batching import batch_by_size, map_by_key
from hf_absa.schema import GENERAL_TOPIC
from hf_absa.text.languages import detect_language
from hf_absa.topics.definitions import GENERAL, Topic, validate_topics
from hf_absa.topics.encoder import ENGLISH, MULTILINGUAL, TopicEncoder, load_topic_encoder
from hf_absa.topics.mentions import Mention, Review, extract_mentions

#: A tuple whose cosine similarity to every topic is lower has no topic. The encoders are trained with this value.
MIN_SIMILARITY = 0.3
#: The mean of a list of example phrases is closer to any tuple than a description is, so its minimum is higher.
_MIN_PHRASE_LIST_SIMILARITY, _MIN_PHRASE_LIST_LENGTH = 0.45, 5
#: If `GENERAL` is listed, it receives every tuple that is at least this similar to it, even if another topic is closer.
GENERAL_SIMILARITY = 0.41
#: A topic at least this similar to `GENERAL`, such as "Overall satisfaction", receives the general verdicts.
_SYNONYM_SIMILARITY = 0.7
_CHUNK_ROWS = 1000
_CHUNK_CHARACTERS = 500_000


class TopicAssigner:
    """Sets the `topic` of tuples. A tuple's topic depends only on its own text and on `topics`.

    General verdicts, such as "terrible app", get no topic unless one of `topics` describes them.

    Args:
        topics: The topics, in any language.
    """

    def __init__(self, topics: Sequence[Topic]) -> None:
        self.topics = validate_topics(topics)
        self._candidates = [GENERAL, *(topic for topic in self.topics if topic.name != GENERAL_TOPIC)]
        self._lists_general = len(self._candidates) == len(self.topics)
        is_phrase_list = [len(topic.get_texts()) >= _MIN_PHRASE_LIST_LENGTH for topic in self._candidates]
        self._min_similarities = np.where(is_phrase_list, _MIN_PHRASE_LIST_SIMILARITY, MIN_SIMILARITY)
        texts = [". ".join(topic.get_texts()) for topic in self._candidates[1:]]
        self._is_english = all(detect_language(text) in (None, "en") for text in [*texts, ". ".join(texts)])
        self._spaces: dict[str, tuple[TopicEncoder, np.ndarray, list[str | None]]] = {}

    def assign_rows[Row](self, rows: Iterable[Row], get_review: Callable[[Row], Review]) -> Iterator[Row]:
        """Yield `rows` in constant memory, after setting `topic` in place on the tuples that `get_review` returns."""
        pairs = ((row, get_review(row)) for row in rows)
        for chunk in batch_by_size(
            pairs, lambda pair: sum(map(len, pair[1].texts.values())), _CHUNK_ROWS, _CHUNK_CHARACTERS
        ):
            names = self.classify_mentions([mention for _, review in chunk for mention in extract_mentions(review)])
            for item, name in zip((item for _, review in chunk for item in review.tuples), names, strict=True):
                item["topic"] = name
            yield from (row for row, _ in chunk)

    def classify_mentions(self, mentions: Sequence[Mention]) -> list[str | None]:
        """Return the name of each mention's topic, or `None` where no topic is similar enough."""
        encoder_names = [ENGLISH if self._is_english and mention.is_english else MULTILINGUAL for mention in mentions]
        return map_by_key(self._classify_with_encoder, encoder_names, mentions)

    def _classify_with_encoder(self, encoder_name: str, mentions: list[Mention]) -> list[str | None]:
        if encoder_name not in self._spaces:
            self._spaces[encoder_name] = self._embed_candidates(load_topic_encoder(encoder_name))
        encoder, topic_vectors, names = self._spaces[encoder_name]
        similarities = encoder.embed_mentions(mentions) @ topic_vectors.T
        excluded_polarities = np.array(["negative" if mention.is_praise else "positive" for mention in mentions])
        similarities[excluded_polarities[:, None] == [topic.polarity or "" for topic in self._candidates]] = -1
        similarities[similarities < self._min_similarities] = -1
        if self._lists_general:
            similarities[similarities[:, 0] >= GENERAL_SIMILARITY, 1:] = -1
        indices, maxima = similarities.argmax(axis=1), similarities.max(axis=1)
        return [names[index] if value > 0 else None for index, value in zip(indices, maxima, strict=True)]

    def _embed_candidates(self, encoder: TopicEncoder) -> tuple[TopicEncoder, np.ndarray, list[str | None]]:
        vectors = encoder.embed_topics(self._candidates)
        names: list[str | None] = [topic.name for topic in self._candidates]
        if not self._lists_general:
            similarities = (vectors[1:] @ vectors[0]) * [topic.polarity is None for topic in self._candidates[1:]]
            names[0] = names[1 + similarities.argmax()] if similarities.max() >= _SYNONYM_SIMILARITY else None
        return encoder, vectors, names
