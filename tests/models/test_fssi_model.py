"""FSSI's settings, recipes and optimised scoring, compared with a reference implementation. The parser is a stub."""

import math
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
import pytest
import torch
from methods import tiny_model, training_batch
from samples import EXAMPLES, TEXTS, example, write_examples
from transformers import pipeline

from hf_absa.models.fssi import FssiConfig, FssiModel, heads, processing
from hf_absa.models.fssi.grid import Label, decode_grid
from hf_absa.models.fssi.modeling import compute_graph_loss
from hf_absa.models.fssi.parsers import build_dependency_graph, convert_heads_to_arcs
from hf_absa.training.recipe import train
from hf_absa.training.settings import parse_settings

RECIPE_PATH = Path(__file__).parents[2] / "recipes" / "configs" / "fssi" / "paper.yaml"


class ChainParser:
    """The head of each word is the previous word."""

    def parse_sentences(self, sentences):
        return [convert_heads_to_arcs(range(len(words))) for words in sentences]


@pytest.fixture(autouse=True)
def _install_chain_parser(monkeypatch):
    monkeypatch.setattr(processing, "load_parser", lambda *_: ChainParser())


@pytest.fixture
def build_model(tiny_encoder):
    """Return a factory for a float64 model with large random head weights, its processor and a labelled batch."""

    def build_model(examples=EXAMPLES, **settings):
        model, processor = tiny_model("fssi", tiny_encoder, **{"use_syntactic": True} | settings)
        for name, weight in model.named_parameters():
            if not name.startswith("encoder."):
                torch.nn.init.normal_(weight, std=0.2)
        return model.double().eval(), processor, training_batch(model, processor, examples)

    return build_model


def compute_reference_grid(model, feature):
    """Apply the paper's formulas to one unpadded sentence, one word and one cell at a time."""
    ids = torch.tensor([feature["input_ids"]])
    encoded = model.encoder(ids).last_hidden_state[0, feature["boundaries"][:-1]]
    branches = []
    for branch in filter(None, (model.syntactic, model.semantic)):
        words = encoded
        for depth, layer in enumerate(branch.layers):
            if branch is model.syntactic:
                graph = torch.tensor(feature["adjacency"]).double()
            else:
                attention = branch.attentions[depth]
                graph = (attention.query(words) @ attention.key(words).T / math.sqrt(words.shape[1])).softmax(1)
            messages = words @ layer.linear.weight.T
            updated = torch.stack([(row @ messages / row.sum() + layer.linear.bias).relu() for row in graph])
            words = updated + layer.shortcut(words) if model.config.residual else updated
        branches.append(words)
    words, head = torch.cat(branches, 1), model.scorer
    grid = torch.zeros(len(words), len(words), len(Label), dtype=torch.double)
    for i, j in combinations_with_replacement(range(len(words)), 2):
        grid[i, j] = torch.cat([head.row.weight, head.column.weight], 1) @ torch.cat([words[i], words[j]])
        grid[i, j] += head.row.bias
        if model.config.pair_scorer == "biaffine":
            matrices = head.bilinear.weight.unflatten(0, (len(Label), -1))
            grid[i, j] += matrices @ head.row_projection(words[i]).relu() @ head.column_projection(words[j]).relu()
    return grid


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"pair_scorer": "linear", "residual": False},
        {"use_syntactic": False, "num_gcn_layers": 1},
        {"use_semantic": False, "num_gcn_layers": 3},
    ],
)
@torch.no_grad()
def test_forward_on_padded_batch_matches_reference(build_model, settings):
    model, processor, _ = build_model(**settings)
    features = processor.featurize([processor.segment(text)[0].words for text in [*TEXTS, "Sharp"]])
    grids = [compute_reference_grid(model, feature) for feature in features]
    output = model(**processor.collate(features), all_cells=True)
    assert len(output.cells) == sum(len(grid) * (len(grid) + 1) // 2 for grid in grids)
    torch.testing.assert_close(output.logits, torch.stack([grids[s][i, j] for s, i, j in output.cells]))


@pytest.mark.parametrize("pair_scorer", ["linear", "biaffine"])
@torch.no_grad()
def test_predict_on_selected_cells_matches_full_grid(build_model, pair_scorer, monkeypatch):
    monkeypatch.setattr(heads, "_CELLS_PER_CHUNK", 3)
    model, processor, _ = build_model(pair_scorer=pair_scorer)
    texts = [*TEXTS, " ".join(TEXTS).replace(".", ",").lower()]
    features = processor.featurize([processor.segment(text)[0].words for text in texts])
    triplet_count = 0
    for _ in range(2):
        for weight in model.scorer.parameters():
            weight.normal_(std=0.2)
        # Centre each label's logit on the diagonal, so that several labels are predicted.
        model.scorer.row.bias -= torch.cat(
            [compute_reference_grid(model, item).diagonal() for item in features], 1
        ).mean(1)
        model.scorer.row.bias[[Label.SAME_ASPECT, Label.SAME_OPINION]] -= 100
        expected = [decode_grid(compute_reference_grid(model, feature).softmax(-1).numpy()) for feature in features]
        assert processor.predict(model, features, 0) == [
            [item._replace(score=pytest.approx(item.score, abs=1e-5)) for item in row] for row in expected
        ]
        triplet_count += sum(map(len, expected))
    assert triplet_count > 10
    batch = processor.collate(features)
    assert len(model(**batch).cells) < len(model(**batch, all_cells=True).cells)


@pytest.mark.parametrize("pair_scorer", ["linear", "biaffine"])
def test_forward_scores_only_diagonal_without_terms(build_model, pair_scorer):
    model, processor, _ = build_model(pair_scorer=pair_scorer)
    model.scorer.row.bias.data[Label.NONE] = 1e6
    features = processor.featurize([("We", "left"), ("Sharp",)])
    assert model(**processor.collate(features)).cells.tolist() == [[0, 0, 0], [0, 1, 1], [1, 0, 0]]
    assert processor.predict(model, features, 0) == [[], []]


def test_processor_loads_no_parser_without_syntactic_branch(build_model, monkeypatch):
    monkeypatch.setattr(processing, "load_parser", lambda *_: pytest.fail("A parser was loaded."))
    model, _, batch = build_model(use_syntactic=False)
    assert "adjacency" not in batch
    assert not any(name.startswith("syntactic") for name in model.state_dict())


def test_syntactic_branch_requires_and_uses_adjacency(build_model):
    model, _, batch = build_model(use_semantic=False)
    assert model(**batch).semantic_graphs is None
    assert model(**batch).loss != model(**batch | {"adjacency": batch["adjacency"].triu()}).loss
    with pytest.raises(ValueError, match="`adjacency` is required"):
        model(**batch | {"adjacency": None})


@pytest.mark.parametrize("num_layers", [1, 2, 6])
def test_syntactic_branch_propagates_one_arc_per_layer(build_model, num_layers):
    model, _, _ = build_model(num_gcn_layers=num_layers)
    words = torch.randn(1, 9, 32, dtype=torch.double, requires_grad=True)
    graph = torch.tensor(build_dependency_graph(convert_heads_to_arcs(range(9)))).double()[None]
    model.syntactic(words, graph)[0, 0].sum().backward()
    assert words.grad[0].any(1).tolist() == [True] * (num_layers + 1) + [False] * (8 - num_layers)


@pytest.mark.parametrize("residual", [False, True])
def test_residual_distinguishes_words_of_two_word_sentence(build_model, residual):
    model, _, _ = build_model(residual=residual, gcn_size=7)
    states = model.syntactic(torch.randn(1, 2, 32).double(), torch.ones(1, 2, 2).double())[0]
    assert states.shape == (2, 7)
    assert torch.allclose(states[0], states[1]) != residual


@pytest.mark.parametrize("pair_scorer", ["linear", "biaffine"])
def test_pair_scorer_is_additive_only_if_linear(build_model, pair_scorer):
    model, _, batch = build_model(pair_scorer=pair_scorer)
    output = model(**batch)
    cell_logits = {
        (i, j): logits for (s, i, j), logits in zip(output.cells.tolist(), output.logits, strict=True) if s == 0
    }
    assert torch.allclose(cell_logits[0, 2] + cell_logits[1, 3], cell_logits[0, 3] + cell_logits[1, 2]) == (
        pair_scorer == "linear"
    )


@pytest.mark.parametrize("branches", [{}, {"use_syntactic": False}, {"use_semantic": False}])
def test_graph_loss_is_weighted_and_requires_both_branches(build_model, branches):
    model, _, batch = build_model(graph_loss_weight=0.7, **branches)
    output = model(**batch)
    graph_term = (
        0 if branches else compute_graph_loss(output.semantic_graphs, batch["adjacency"], batch["word_mask"]).item()
    )
    assert (output.loss - build_model(graph_loss_weight=0, **branches)[0](**batch).loss).item() == pytest.approx(
        0.7 * graph_term
    )


def test_loss_averages_sentences_and_weights_polarity_cells(build_model):
    model, _, batch = build_model()
    single_losses = [model(**build_model([row])[2]).loss.item() for row in EXAMPLES]
    assert model(**batch).loss.item() == pytest.approx(np.mean(single_losses))
    weighted_model = build_model(polarity_label_weight=2)[0]
    assert [
        weighted_model(**build_model([row])[2]).loss > loss for row, loss in zip(EXAMPLES, single_losses, strict=True)
    ] == [bool(row["tuples"]) for row in EXAMPLES]


@pytest.mark.parametrize("rates", [(0, 0), (0.5, 0), (0, 0.5)])
def test_dropout_applies_in_training(build_model, rates):
    model, _, batch = build_model(dropout=rates[0], gcn_dropout=rates[1])
    model.train().encoder.eval()
    assert (model(**batch).loss != model(**batch).loss) == any(rates)


def test_collate_excludes_implicit_and_low_score_labels(build_model):
    row = example("Sharp screen, lovely", (None, "lovely", "positive"), ("screen", "Sharp", "positive"))
    row["tuples"][1]["score"] = 0.3
    model, _, batch = build_model([row], implicit_terms=["aspect"])
    assert not batch["labels"].any()
    assert model.config.implicit_terms == []


@pytest.mark.parametrize(
    "settings",
    [
        {"use_semantic": False, "use_syntactic": False},
        {"num_gcn_layers": 0},
        {"gcn_size": 0},
        {"pair_scorer": "cubic"},
        {"adjacency": "identity"},
        {"parser": "none"},
        {"graph_loss_weight": -1},
        {"polarity_label_weight": 0},
        {"dropout": 1},
        {"gcn_dropout": -0.1},
    ],
)
def test_config_rejects_invalid_values(settings):
    with pytest.raises(ValueError, match=f"`{next(iter(settings))}` must be"):
        FssiConfig(**settings)


def test_default_recipe_matches_paper():
    paper = parse_settings(RECIPE_PATH, [])
    assert (paper.benchmark, paper.epochs, paper.batch_size) == ("gts/14res", 100, 8)
    assert (paper.learning_rate, paper.head_learning_rate, paper.weight_decay) == (2e-5, 1e-5, 1e-4)
    assert FssiConfig(**paper.model) == FssiConfig()


@pytest.mark.parametrize("name", ["paper", "tuned", "tuned-short"])
def test_recipe_saves_model_and_record(name, tiny_encoder, tmp_path):
    validation_rows = [example("Kind waiter.", ("waiter", "Kind", "positive"))]
    for split, rows in {"train": EXAMPLES, "validation": validation_rows, "test": EXAMPLES[:1]}.items():
        write_examples(tmp_path / "data" / f"{split}.jsonl", rows)
    flags = {"config": name, "encoder": tiny_encoder, "benchmark": tmp_path / "data", "epochs": 1, "min-f1": 0}
    flags |= {"output-dir": tmp_path / "run", "results-dir": tmp_path / "results", "model": "{gcn_size: 8}"}
    model_directory = train(
        FssiModel, parse_settings(RECIPE_PATH, [f"--{key}={value}" for key, value in flags.items()])
    )
    config = pipeline("aste", model=str(model_directory)).model.config
    assert (config.pair_scorer, config.residual) == (("linear", False) if name == "paper" else ("biaffine", True))
    assert "dependency parser" in (model_directory / "README.md").read_text()
    assert (tmp_path / "results" / "fssi" / "data" / name / "seed-1.json").is_file()
