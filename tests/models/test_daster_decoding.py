"""DASTER's rounds and conflict resolution, on scripted logits."""

import math
from itertools import product

import pytest
import torch

from hf_absa.models.daster import DasterConfig
from hf_absa.models.daster.decoding import resolve_conflicts, run_rounds
from hf_absa.models.daster.steps import Triplet
from hf_absa.schema import Span


class ScriptedScorer:
    """A scorer for one four-word sentence. Each round maps triplets to their probability in each direction."""

    word_mask = torch.ones(1, 4, dtype=torch.bool)

    def __init__(self, rounds, **settings):
        self.config, self.rounds, self.queries = DasterConfig(**settings), iter(rounds), []

    def encode_memory(self, _):
        return next(self.rounds)

    def score_queries(self, memory, step, queries):
        self.queries += [(step.number, query) for query in queries]
        scores = torch.full((len(queries), *((3,) if step.target == "polarity" else (4, 4))), -30.0)
        for (row, query), (triplet, probabilities) in product(enumerate(queries), memory.items()):
            p, answer = probabilities[step.number // 3], getattr(triplet, step.target)
            if p and step.make_query(triplet) == query:
                cell = (answer,) if step.target == "polarity" else (answer.start, answer.end - 1)
                scores[row, *cell] = math.log(p / (1 - p)) if step.number in (2, 4) else 30
        return scores


A, B, C = (Triplet(0, Span(i, i + 1), Span(i + 1, i + 2), 0) for i in range(3))


def test_run_rounds_keeps_confident_and_last_round_triplets():
    rounds = [{A: (0.9, 0.8), B: (0.6, 0.6)}, {C: (0.7, 0.6), B: (0.9, 0)}]
    predictions, memories = run_rounds(
        ScriptedScorer(rounds), {C}, num_rounds=5
    )  # A third round would exhaust the script.
    assert predictions == pytest.approx({A: 0.85, C: 0.65})
    assert memories == [{C}, *[{A}] * 5]
    assert run_rounds(ScriptedScorer(rounds), {C}, num_rounds=1)[0] == pytest.approx({A: 0.85, B: 0.6})
    assert run_rounds(ScriptedScorer(rounds, confidence_threshold=0.55), set(), num_rounds=2)[1][-1] == {A, B, C}


def test_run_rounds_applies_directions_and_span_threshold():
    script = [{A: (0.9, 0), B: (0, 0.7), C: (0.9, 0.4)}]
    scorer = ScriptedScorer(script)
    assert run_rounds(scorer, set(), 1)[0] == {}
    assert [query for number, query in scorer.queries if number == 4] == [Triplet(0, opinion=C.opinion)]
    assert run_rounds(ScriptedScorer(script, directions=["a2so"]), set(), 1)[0] == pytest.approx({A: 0.9, C: 0.9})
    assert run_rounds(ScriptedScorer(script, directions=["o2as"]), set(), 1)[0] == pytest.approx({B: 0.7})
    assert run_rounds(ScriptedScorer(script, span_threshold=-1), set(), 1)[0] == pytest.approx({C: 0.65})


def test_run_rounds_pruning_keeps_confident_triplets():
    script = [{A: (0.61, 0.999), B: (0.59, 0.999), C: (0.999, 0.61)}]
    assert [run_rounds(ScriptedScorer(script), set(), 1, prune)[1][1] for prune in (False, True)] == [{A, C}] * 2


def test_resolve_conflicts_drops_duplicate_and_overlapping_pairs():
    longer = A._replace(opinion=Span(1, 3))
    predictions = {A: 0.8, A._replace(polarity=1): 0.7, longer: 0.6, B: 0.5, A._replace(sentence_index=1): 0.4}
    assert list(resolve_conflicts(predictions, allow_overlaps=True).values()) == [0.8, 0.6, 0.5, 0.4]
    assert list(resolve_conflicts(predictions, allow_overlaps=False).values()) == [0.8, 0.5, 0.4]
