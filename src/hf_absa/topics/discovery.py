"""Find the topics of a bounded sample of tuples."""

import heapq
import random
import warnings
from collections.abc import Iterable

import numpy as np

from hf_absa.topics.assignment import GENERAL_SIMILARITY
from hf_absa.topics.definitions import GENERAL, Topic
from hf_absa.topics.encoder import ENGLISH, MULTILINGUAL, load_topic_encoder
from hf_absa.topics.mentions import Mention, Review, extract_mentions
from hf_absa.topics.naming import describe_clusters

#: The maximum number of sampled reviews, and of sampled tuples of each polarity.
SAMPLE_SIZE = 6000
#: The maximum number of problem topics. Praise has half as many.
MAX_CLUSTER_COUNT = 48
#: The cluster count grows as a power of the tuple count: 8 for 300 tuples, and 40 for 4,000.
_CLUSTER_COUNT_FACTOR, _CLUSTER_COUNT_EXPONENT = 0.25, 0.61
_MIN_CLUSTER_COUNT = 8
_NEIGHBOR_COUNT = 15
#: Clusters whose centroids are at least this similar are one topic.
_MERGE_SIMILARITY = 0.8
#: A cluster whose mean similarity to `GENERAL` is higher contains vague verdicts, such as "ok", and is not a topic.
_MAX_CLUSTER_GENERALITY = 0.33
#: The multilingual encoder is used if the share of tuples in other languages than English is higher.
_MAX_NON_ENGLISH_SHARE = 0.2
#: The sampling weight of a review that has a tuple other than praise.
_COMPLAINT_WEIGHT = 4


def discover_topics(reviews: Iterable[Review]) -> list[Topic]:
    """Return the problem topics of `reviews`, the praise topics, and the topic of general verdicts.

    The result is deterministic. `reviews` is read once, in constant memory.
    """
    mentions = _sample_mentions(reviews)
    english_mentions = [mention for mention in mentions if mention.is_english]
    is_english = len(english_mentions) >= (1 - _MAX_NON_ENGLISH_SHARE) * len(mentions)
    topics = [GENERAL]
    for polarity, max_count in (("negative", MAX_CLUSTER_COUNT), ("positive", MAX_CLUSTER_COUNT // 2)):
        candidates = english_mentions if is_english else mentions
        selected = [mention for mention in candidates if mention.is_praise == (polarity == "positive")][:SAMPLE_SIZE]
        if selected:
            encoder = load_topic_encoder(ENGLISH if is_english else MULTILINGUAL)
            vectors = encoder.embed_mentions(selected)
            generality = vectors @ encoder.embed_topics([GENERAL])[0]
            indices = np.flatnonzero(generality < GENERAL_SIMILARITY)
            labels = cluster_vectors(vectors[indices], max_count)
            clusters = sorted((indices[labels == label] for label in np.unique(labels)), key=len, reverse=True)
            clusters = [cluster for cluster in clusters if generality[cluster].mean() < _MAX_CLUSTER_GENERALITY]
            topics += describe_clusters(encoder, selected, vectors, clusters, polarity, topics)
    return [*topics[1:], GENERAL]


def cluster_vectors(vectors: np.ndarray, max_count: int) -> np.ndarray:
    """Return the cluster label of each vector: spectral clustering, then a merge of clusters with similar centroids."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from sklearn.cluster import SpectralClustering

    # Repetitions of one sentence would fill each other's neighbourhoods.
    unique_vectors, inverse = np.unique(vectors, axis=0, return_inverse=True)
    size = len(unique_vectors)
    count = round(_CLUSTER_COUNT_FACTOR * size**_CLUSTER_COUNT_EXPONENT)
    count = min(max_count, max(count, min(_MIN_CLUSTER_COUNT, size // 3)))
    if count < 2 or size <= count + 1:
        return np.zeros(len(vectors), int)
    clustering = SpectralClustering(
        count,
        affinity="nearest_neighbors",
        n_neighbors=min(_NEIGHBOR_COUNT, size // count + 1),
        assign_labels="cluster_qr",
        random_state=0,
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Graph is not fully connected")  # A separate component is a cluster.
        labels = np.unique(clustering.fit_predict(unique_vectors), return_inverse=True)[1]
    centroids = np.array([unique_vectors[labels == label].mean(axis=0) for label in range(labels.max() + 1)])
    if len(centroids) > 1:
        labels = fcluster(linkage(centroids, "average", "cosine"), 1 - _MERGE_SIMILARITY, "distance")[labels]
    return labels[inverse]


def _sample_mentions(reviews: Iterable[Review]) -> list[Mention]:
    generator = random.Random(0)

    def draw_priority(review: Review) -> float:
        has_complaint = any(item.get("polarity") != "positive" for item in review.tuples)
        return generator.expovariate(_COMPLAINT_WEIGHT if has_complaint else 1)

    sample = heapq.nsmallest(SAMPLE_SIZE, (review for review in reviews if review.tuples), key=draw_priority)
    return [mention for review in sample for mention in extract_mentions(review) if mention.phrase]
