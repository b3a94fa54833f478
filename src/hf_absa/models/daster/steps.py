"""Triplets, and the six prompted steps. A step predicts one element from the earlier elements of its direction."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from hf_absa.models.daster.configuration import DasterConfig
from hf_absa.schema import Span

_ELEMENT_ORDERS = {"a2so": ("aspect", "polarity", "opinion"), "o2as": ("opinion", "aspect", "polarity")}
NUM_STEPS = 6


class Triplet(NamedTuple):
    """A complete or partial triplet in one sentence of a batch. `polarity` is an index into `POLARITIES`."""

    sentence_index: int
    aspect: Span | None = None
    opinion: Span | None = None
    polarity: int | None = None


class Step(NamedTuple):
    """A step that predicts the element `target` from the elements `given`."""

    number: int
    given: tuple[str, ...]
    target: str

    def make_query(self, triplet: Triplet) -> Triplet:
        return Triplet(triplet.sentence_index, **{element: getattr(triplet, element) for element in self.given})

    def extend_query(self, query: Triplet, answer: Any) -> Triplet:
        return query._replace(**{self.target: answer})


def build_directions(config: DasterConfig) -> list[list[Step]]:
    """Return the steps of each configured direction, without polarity steps if the task has no polarity."""
    directions = []
    for index, (name, order) in enumerate(_ELEMENT_ORDERS.items()):
        targets = tuple(element for element in order if element != "polarity" or config.has_polarity)
        steps = [Step(3 * index + order.index(target), targets[:i], target) for i, target in enumerate(targets)]
        if name in config.directions:
            directions.append(steps)
    return directions


def encode_triplets(triplets: Iterable[Triplet], device: torch.device | None = None) -> Tensor:
    """Convert complete triplets to `[num_triplets, 6]`, with the columns that `DasterOutput` documents."""
    rows = []
    for sentence_index, aspect, opinion, polarity in triplets:
        assert aspect and opinion
        rows.append((sentence_index, *aspect, *opinion, -1 if polarity is None else polarity))
    return torch.tensor(rows, dtype=torch.long, device=device).view(-1, 6)


def decode_triplets(tensor: Tensor | None) -> list[Triplet]:
    rows = [] if tensor is None else tensor.tolist()
    return [Triplet(row[0], Span(*row[1:3]), Span(*row[3:5]), None if row[5] < 0 else row[5]) for row in rows]
