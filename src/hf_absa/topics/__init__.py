"""Group tuples into topics that the user describes or that are discovered."""

from hf_absa.topics.assignment import TopicAssigner
from hf_absa.topics.definitions import Topic, read_topics, write_topics
from hf_absa.topics.discovery import discover_topics
from hf_absa.topics.mentions import Review

__all__ = ["Review", "Topic", "TopicAssigner", "discover_topics", "read_topics", "write_topics"]
