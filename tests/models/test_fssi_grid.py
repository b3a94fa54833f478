"""FSSI's grid codec, losses and slice scores."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import EXAMPLES, example

from hf_absa import load_benchmark
from hf_absa.models.fssi import grid_ceiling, score_slices
from hf_absa.models.fssi.grid import Label, decode_grid, encode_grid
from hf_absa.models.fssi.modeling import compute_graph_loss, compute_grid_loss
from hf_absa.schema import POLARITIES, Span, WordTuple

N, BA, IA, A, BO, IO, SO, POS, NEU, NEG = Label


def decode_labels(grid):
    return decode_grid(np.eye(len(Label))[np.array(grid)])


def test_grid_codec_matches_worked_example():
    # "Very weak battery life overall"
    triplet = WordTuple(Span(2, 4), Span(0, 2), "negative")
    grid = [[BO, SO, NEG, NEG, N], [N, IO, NEG, NEG, N], [N, N, BA, A, N], [N, N, N, IA, N], [N] * 5]
    assert encode_grid(5, [triplet]).tolist() == grid
    assert decode_labels(grid) == [triplet]


@given(st.data())
def test_grid_codec_round_trips_disjoint_terms(data):
    ends = np.cumsum(data.draw(st.lists(st.integers(1, 3), min_size=2, max_size=8))).tolist()
    spans = data.draw(st.permutations(list(map(Span, [0, *ends], ends, strict=False))))
    pairs = st.tuples(st.sampled_from(spans[::2]), st.sampled_from(spans[1::2]))
    polarities = data.draw(st.dictionaries(pairs, st.sampled_from(POLARITIES)))
    triplets = {WordTuple(*pair, polarity) for pair, polarity in polarities.items()}
    assert set(decode_labels(encode_grid(ends[-1], triplets))) == triplets


SPANS = st.builds(lambda start, size: Span(start, start + size), st.integers(0, 6), st.integers(1, 3))


@given(
    st.lists(st.tuples(st.none() | SPANS, SPANS, st.sampled_from(POLARITIES)).map(lambda fields: WordTuple(*fields)))
)
def test_encode_grid_skips_unrepresentable_triplets(triplets):
    assert set(decode_labels(encode_grid(9, triplets))) <= set(triplets)


def test_encode_grid_rejects_missing_polarity():
    with pytest.raises(ValueError, match="has polarity=None"):
        encode_grid(2, [WordTuple(Span(0, 1), Span(1, 2), None)])


@pytest.mark.parametrize(
    ("cells", "polarities"),
    [
        ([N, A, N], []),
        ([N, N, NEG], ["negative"]),
        ([POS, NEG, NEG], ["negative"]),
        ([NEG, NEU, POS], ["positive"]),
        ([NEG, NEU, N], ["neutral"]),
    ],
)
def test_decode_grid_selects_majority_polarity(cells, polarities):
    grid = np.diag([BA, BO, IO, IO])
    grid[0, 1:] = cells
    assert [item.polarity for item in decode_labels(grid)] == polarities


def test_decode_grid_ignores_orphan_inside_label_and_lower_triangle():
    grid = np.diag([IA, BA, BO, IA, IO])
    grid[np.triu_indices(5, 1)] = POS
    grid[np.tril_indices(5, -1)] = NEG
    assert decode_labels(grid) == [WordTuple(Span(1, 2), Span(2, 3), "positive")]


def test_decode_grid_score_matches_worked_example():
    grid = np.zeros((3, 3, len(Label)))
    grid[0, 0, BA], grid[1, 1, BO], grid[2, 2, IO], grid[0, 1, POS], grid[0, 2, POS] = 0.9, 0.8, 0.5, 0.9, 0.7
    assert decode_grid(grid)[0].score == pytest.approx(0.8 * 0.5)


def test_grid_loss_matches_worked_example():
    logits = torch.zeros(2, len(Label))
    logits[1, POS] = math.log(9)  # A probability of 0.5.
    assert compute_grid_loss(logits, torch.tensor([N, POS]), 3.0).item() == pytest.approx(
        math.log(10) + 3 * math.log(2)
    )


def test_graph_loss_ignores_padding_and_one_word_sentences():
    mask = torch.tensor([[True, True, False], [True, False, False]])
    syntactic, semantic = torch.ones(2, 3, 3), torch.rand(2, 2, 3, 3)
    semantic[0, 0, :2, :2], semantic[0, 1, :2, :2], semantic[1, :, 0, 0] = 0.5, torch.eye(2), 1
    assert compute_graph_loss(semantic, syntactic, mask).item() == pytest.approx((1 + 2**-0.5) / 2)
    assert compute_graph_loss(semantic[1:], syntactic[1:], mask[1:]) == 0


def test_score_slices_filters_predictions_and_references():
    text = "Hot and tasty fish soup, weak tea, cold room"
    hot, tasty = ("fish soup", "Hot", "positive"), ("fish soup", "tasty", "positive")
    gold = example(text, hot, tasty, tasty, ("tea", "weak", "negative"), ("tea", None, "negative"))["tuples"]
    predicted = example(text, hot, ("tea", "weak", "negative"), ("cold room", "weak", "negative"))["tuples"]
    assert score_slices([predicted], [gold]) == {
        "multi_word": {"precision": 0.5, "recall": 0.5, "f1": 0.5, "support": 2},
        "shared_term": {"precision": 1, "recall": 0.5, "f1": 2 / 3, "support": 2},
    }
    with pytest.raises(ValueError, match="0 rows of predictions for 1"):
        score_slices([], [gold])


def test_grid_ceiling_counts_overlapping_terms_as_missed():
    assert grid_ceiling(EXAMPLES)["f1"] == 1
    row = example("Tasty fish soup", ("fish soup", "Tasty", "positive"), ("soup", "Tasty", "positive"))
    assert grid_ceiling([row]) == {"precision": 1, "recall": 0.5, "f1": 2 / 3}


def test_grid_ceiling_exceeds_99_percent_on_gts(shared_data):
    assert grid_ceiling(load_benchmark("gts/14res")["test"])["f1"] > 0.99
