"""FSSI's parsers: spaCy with its small English model, and Stanza with a tiny random parser."""

import json
import sys
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest
import torch
from methods import tiny_model
from methods.fssi import HAS_SPACY
from transformers import pipeline

from hf_absa.models.fssi import FssiConfig, parsers
from hf_absa.models.fssi.parsers import (
    SpacyParser,
    StanzaParser,
    build_dependency_graph,
    convert_heads_to_arcs,
    load_parser,
)

requires_spacy = pytest.mark.skipif(not HAS_SPACY, reason="Install spaCy and en_core_web_sm.")

SENTENCES = [
    ("The", "soup", "was", "cold", "."),
    ("Sharp",),
    ("We", "ate", "fish", "with", "friends", "from", "town", ".", "They", "left", "."),
    ("It", "is", "n ’ t", "\ud83d", "good"),
]


def test_build_dependency_graph_symmetrizes_tree_and_soft_arcs():
    assert build_dependency_graph(convert_heads_to_arcs([2, 0, 2])).tolist() == [[1, 1, 0], [1, 1, 1], [0, 1, 1]]
    assert build_dependency_graph(np.array([[0.125, 0.5], [0.25, 0]])).tolist() == [[1, 0.75], [0.75, 1]]


@pytest.mark.parametrize("parser", ["spacy", "stanza"])
def test_pipeline_names_extra_of_missing_parser_library(parser, tiny_encoder, tmp_path, monkeypatch):
    model, processor = tiny_model("fssi", tiny_encoder, use_syntactic=False)
    type(model).from_encoder(tiny_encoder, parser=parser).save_pretrained(tmp_path)
    processor.tokenizer.save_pretrained(tmp_path)
    monkeypatch.setitem(sys.modules, parser, None)
    load_parser.cache_clear()
    with pytest.raises(ImportError, match=rf"pip install .hf-absa\[{parser}\]"):
        pipeline("aste", model=str(tmp_path))


@pytest.mark.parametrize("parser", ["spacy", "stanza"])
@pytest.mark.parametrize("name", ["../en_model", "/en_model", "os.path", "blank:en", "en_sm; ls", "en')", "en\n", 3])
def test_config_and_loader_reject_invalid_model_name(parser, name):
    with pytest.raises(ValueError, match="`parser_model` must be"):
        FssiConfig(parser=parser, parser_model=name)
    with pytest.raises(ValueError, match="`parser_model` must be"):
        load_parser(parser, name, False)


@requires_spacy
def test_load_parser_does_not_import_unregistered_package(tmp_path, monkeypatch):
    (tmp_path / "en_other_sm.py").write_text("")
    (tmp_path / "en_other_sm-1.dist-info").mkdir()
    (tmp_path / "en_other_sm-1.dist-info" / "METADATA").write_text("Name: en_other_sm\nVersion: 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(OSError, match="Run: python -m spacy download en_other_sm"):
        load_parser("spacy", "en_other_sm", False)
    assert "en_other_sm" not in sys.modules


@requires_spacy
def test_spacy_parser_returns_one_tree_and_caches_it(monkeypatch):
    monkeypatch.setattr(parsers, "_CACHE_SIZE", 2)
    parser = SpacyParser("en_core_web_sm", soft=False)
    batch_arcs = parser.parse_sentences(SENTENCES)
    assert batch_arcs[0].tolist() == convert_heads_to_arcs([2, 3, 0, 3, 3]).tolist()
    assert [arcs.sum() for arcs in batch_arcs] == [len(words) - 1 for words in SENTENCES]
    assert parser.parse_sentences(SENTENCES[-1:])[0] is batch_arcs[-1]
    for words, arcs in zip(SENTENCES, batch_arcs, strict=True):
        [single_arcs] = parser.parse_sentences([words])
        assert single_arcs is not arcs
        assert (single_arcs == arcs).all()
    assert parser.parse_sentences([]) == []


@requires_spacy
def test_soft_adjacency_distributes_ambiguous_arcs(tiny_encoder):
    tree, soft = (tiny_model("fssi", tiny_encoder, adjacency=mode)[1] for mode in ("tree", "soft"))
    graphs = [[feature["adjacency"] for feature in processor.featurize(SENTENCES)] for processor in (tree, soft)]
    np.testing.assert_allclose(graphs[1][0], graphs[0][0], atol=0.1)
    assert set(np.unique(graphs[0][2])) == {0, 1}
    assert ((graphs[1][2] > 0.01) & (graphs[1][2] < 0.99)).any()
    for words, arcs in zip(SENTENCES, soft.parser.parse_sentences(SENTENCES), strict=True):
        assert arcs.sum(1).max() < 1.001
        assert arcs.sum() == pytest.approx(len(words) - 1, abs=1e-3)
        soft.clear_caches()
        [single_arcs] = soft.parser.parse_sentences([words])
        assert single_arcs is not arcs
        np.testing.assert_allclose(single_arcs, arcs, atol=1e-3)


@requires_spacy
def test_spacy_beam_of_width_one_matches_greedy_parse():
    tree, beam = (SpacyParser("en_core_web_sm", soft) for soft in (False, True))
    beam.beam_width = 1
    assert [arcs.tolist() for arcs in beam.parse_sentences(SENTENCES)] == [
        arcs.tolist() for arcs in tree.parse_sentences(SENTENCES)
    ]


@pytest.fixture
def stanza_directory(tmp_path, monkeypatch):
    """Make Stanza's `Pipeline` load its resources from an empty directory."""
    stanza = pytest.importorskip("stanza")
    monkeypatch.setattr(stanza, "Pipeline", partial(stanza.Pipeline, dir=str(tmp_path)))
    return tmp_path


def save_tiny_stanza(directory, use_zip_format=True):
    """Save an untrained tagger and parser with Stanza's trainers. Only the zip format loads on every PyTorch."""
    from stanza.models import parser, tagger
    from stanza.models.depparse.data import DataLoader
    from stanza.models.depparse.trainer import GraphTrainer
    from stanza.models.pos.data import Dataset
    from stanza.models.pos.trainer import Trainer
    from stanza.utils.conll import CoNLL

    rows = ["1 soup soup NOUN NN Number=Sing 2 nsubj _ _", "2 was be VERB VB Tense=Past 0 root _ _"]
    document = CoNLL.conll2doc(input_str="\n".join(rows).replace(" ", "\t") + "\n\n")
    flags = ["--shorthand=en_tiny", "--no_pretrain", "--hidden_dim=8", "--char_hidden_dim=8", "--num_layers=1"]
    flags.append("--deep_biaff_hidden_dim=8")
    torch.manual_seed(0)
    args = tagger.parse_args(flags)
    trainers = {"pos": Trainer(args=args, vocab=Dataset.init_vocab([document], args), device="cpu")}
    args = parser.parse_args(flags)
    trainers["depparse"] = GraphTrainer(args=args, vocab=DataLoader(document, 8, args, None).vocab, device="cpu")
    save = partial(torch.save, _use_new_zipfile_serialization=use_zip_format)
    for name, trainer in trainers.items():
        for weight in trainer.model.parameters():
            torch.nn.init.normal_(weight, std=0.3)
        (directory / "en" / name).mkdir(parents=True)
        with patch("torch.save", lambda state, path, **_: save(state, path)):
            trainer.save(str(directory / "en" / name / "tiny.pt"))
    default = {"tokenize": "tiny", "pos": "tiny", "lemma": "identity", "depparse": "tiny"}
    resources = {name: {package: {}} for name, package in default.items()} | {"packages": {"default": default}}
    (directory / "resources.json").write_text(json.dumps({"en": resources}))


def test_stanza_parser_names_download_command_of_missing_model(stanza_directory):
    with pytest.raises(OSError, match=r"stanza\.download\('en'\)"):
        StanzaParser("en", soft=False)


@pytest.mark.skipif(torch.__version__ < "2.16", reason="This PyTorch reads the legacy format.")
def test_stanza_parser_names_pytorch_version_for_legacy_files(stanza_directory):
    save_tiny_stanza(stanza_directory, use_zip_format=False)
    with pytest.raises(OSError, match=r'pip install "torch<2\.16"'):
        StanzaParser("en", soft=False)


def test_stanza_tree_matches_soft_arc_probabilities(stanza_directory):
    from stanza.models.common.chuliu_edmonds import chuliu_edmonds_one_root

    save_tiny_stanza(stanza_directory)
    trees = StanzaParser("en", soft=False).parse_sentences(SENTENCES)
    assert [arcs.sum() for arcs in trees] == [len(words) - 1 for words in SENTENCES]
    soft_parser = StanzaParser("en", soft=True)
    batch_arcs = soft_parser.parse_sentences(SENTENCES)
    for words, tree, arcs in zip(SENTENCES, trees, batch_arcs, strict=True):
        soft_parser.clear_cache()
        np.testing.assert_allclose(soft_parser.parse_sentences([words])[0], arcs, atol=1e-5)
        with_root = np.vstack([np.zeros(len(words) + 1), np.column_stack([1 - arcs.sum(1), arcs])])
        heads = chuliu_edmonds_one_root(np.log(with_root.clip(1e-30)))[1:]
        assert convert_heads_to_arcs(heads).tolist() == tree.tolist()
