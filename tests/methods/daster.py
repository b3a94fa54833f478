"""DASTER's tiny settings, and offline replacements for its part-of-speech tagger and its prior's language model."""

import random

import pytest
from samples import EXAMPLES
from scripted import Scripted

from hf_absa.models.daster.prior import Prior

# The Hub tests load this checkpoint in subprocesses, which cannot use a scripted language model.
# `test_daster_common.py` runs the common suite with the prior and the tags, through `enable_prior_and_tags`.
SETTINGS = {"use_llm_prior": False, "use_pos": False, "num_rounds": 2, "num_fusion_layers": 1, "num_fusion_heads": 2}
SETTINGS |= {"num_virtual_tokens": 1, "pointer_size": 16, "dropout": 0.0}
STEPS = 100
LEARNING_RATE = 5e-3

TAGGED_SENTENCES = [
    "The/DT screen/NN is/VBZ sharp/JJ ./.",
    "The/DT soup/NN was/VBD not/RB good/JJ ./.",
    "We/PRP left/VBD at/IN six/CD ./.",
    "The/DT room/NN is/VBZ good/JJ and/CC cheap/JJ ./.",
    "tea/NN is/VBZ n't/RB !/UNKNOWN",
]


def install_tiny_tagger(monkeypatch, data_directory):
    """Train NLTK's perceptron tagger on `TAGGED_SENTENCES`, and save it in NLTK's only data directory."""
    nltk = pytest.importorskip("nltk")
    monkeypatch.setattr(nltk.data, "path", [str(data_directory)])
    tagger_directory = data_directory / "taggers" / "averaged_perceptron_tagger_eng"
    tagger_directory.parent.mkdir(parents=True)
    sentences = [list(map(nltk.tag.str2tuple, sentence.split())) for sentence in TAGGED_SENTENCES]
    random.seed(0)
    nltk.tag.PerceptronTagger(load=False).train(sentences, save_loc=str(tagger_directory), nr_iter=20)
    return tagger_directory


def answer_question(prompt, seed):
    """Return the requested element of the first sample triplet whose terms occur in the prompt's sentence."""
    sentence, _, question = prompt.rpartition("\n")
    if "neutral" in question:
        element = "polarity"
    else:
        element = "aspect" if question.startswith(("Which feature", "What is described")) else "opinion"
    labels = (label for row in EXAMPLES for label in row["tuples"])
    return next(
        (label[element] for label in labels if label["aspect"] in sentence and label["opinion"] in sentence), ""
    )


def enable_prior_and_tags(monkeypatch, data_directory):
    """Make `tiny_model` use both default inputs, with the tiny tagger and a scripted language model."""
    install_tiny_tagger(monkeypatch, data_directory)
    monkeypatch.setattr(Prior, "llm", Scripted(answer_question))
    monkeypatch.delitem(SETTINGS, "use_llm_prior")
    monkeypatch.delitem(SETTINGS, "use_pos")
