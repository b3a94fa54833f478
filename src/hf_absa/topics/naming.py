"""Name and describe each cluster of tuples with the reviewers' own phrases."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
import regex

from hf_absa.text.screening import has_profanity, has_signature
from hf_absa.topics.definitions import PHRASE_SEPARATOR, Topic
from hf_absa.topics.encoder import TopicEncoder, normalize_vectors
from hf_absa.topics.mentions import Mention

PHRASE_COUNT = 6
_CANDIDATE_COUNT = 60
_MAX_PHRASE_LENGTH = 60
_PREFERRED_WORD_COUNTS = range(3, 6)
_AMBIGUITY_PENALTY = 0.4
_VERBATIM_BONUS = 0.1
_FREQUENCY_WEIGHT = 0.025
_WORDING_WEIGHT = 0.3
_LENGTH_PENALTY = 0.1
_NON_TEXT = regex.compile(r"[^\w'%$€£/&+-]+")


def describe_clusters(
    encoder: TopicEncoder,
    mentions: Sequence[Mention],
    vectors: np.ndarray,
    clusters: Sequence[np.ndarray],
    polarity: str,
    existing_topics: Sequence[Topic],
) -> list[Topic]:
    """Return a topic for each cluster that has a presentable phrase.

    Args:
        encoder: The encoder of `vectors`.
        mentions: The clustered mentions.
        vectors: The embedding of each mention.
        clusters: The indices of each cluster's mentions.
        polarity: The polarity of the new topics.
        existing_topics: Topics whose names are taken.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer

    phrases = [_NON_TEXT.sub(" ", mention.phrase).strip(" -'/+") for mention in mentions]
    verbatim_phrases = {phrase for phrase, mention in zip(phrases, mentions, strict=True) if phrase in mention.context}
    if not (clusters and any(phrases)):
        return []
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(4, 4)).fit(phrases)
    centroids = normalize_vectors(np.array([vectors[indices].sum(axis=0) for indices in clusters]))
    names, topics = {topic.name.casefold() for topic in existing_topics}, []
    for position, (indices, centroid) in enumerate(zip(clusters, centroids, strict=True)):
        counts = Counter(phrases[index] for index in indices[np.argsort(-vectors[indices] @ centroid, kind="stable")])
        presentable = [phrase for phrase in counts if _is_presentable(phrase) and phrase.casefold() not in names]
        # The sort is stable, so phrases of equal frequency stay in order of centrality.
        if not (candidates := sorted(presentable, key=lambda phrase: -counts[phrase])[:_CANDIDATE_COUNT]):
            continue
        candidate_vectors = encoder.embed_texts(candidates)
        # A name is close to its cluster in meaning and in wording, is far from the other clusters, and reads well.
        other_similarities = candidate_vectors @ np.delete(centroids, position, axis=0).T
        wording = normalize_vectors(np.asarray(vectorizer.transform(counts.elements()).sum(axis=0))[0])
        scores = candidate_vectors @ centroid - _AMBIGUITY_PENALTY * other_similarities.max(axis=1, initial=0)
        scores += _WORDING_WEIGHT * (vectorizer.transform(candidates) @ wording)
        scores += [_score_readability(phrase, counts[phrase], phrase in verbatim_phrases) for phrase in candidates]
        selected = [candidates[index] for index in _select_phrases(candidate_vectors, centroid, int(scores.argmax()))]
        names.add(selected[0].casefold())
        topics.append(Topic(selected[0], f"{PHRASE_SEPARATOR} ".join(selected[1:]), polarity))
    return topics


def _is_presentable(phrase: str) -> bool:
    has_letter = any(map(str.isalpha, phrase))
    return has_letter and len(phrase) <= _MAX_PHRASE_LENGTH and not (has_profanity(phrase) or has_signature(phrase))


def _score_readability(phrase: str, frequency: int, is_verbatim: bool) -> float:
    length_error = min(abs(len(phrase.split()) - word_count) for word_count in _PREFERRED_WORD_COUNTS)
    return _FREQUENCY_WEIGHT * math.log(frequency) + _VERBATIM_BONUS * is_verbatim - _LENGTH_PENALTY * length_error


def _select_phrases(vectors: np.ndarray, centroid: np.ndarray, first_index: int) -> list[int]:
    """Greedily select the phrases whose mean is closest to `centroid`, so that they reproduce the cluster."""
    selected = [first_index]
    while len(selected) < min(PHRASE_COUNT, len(vectors)):
        similarities = normalize_vectors(vectors + vectors[selected].sum(axis=0)) @ centroid
        similarities[selected] = -np.inf
        selected.append(int(similarities.argmax()))
    return selected
