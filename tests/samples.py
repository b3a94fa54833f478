"""Synthetic labelled sentences, and a tiny randomly initialised encoder that can overfit them."""

import json
import re
import string

import torch
from transformers import AutoConfig, AutoModel, BertTokenizer

from hf_absa.evaluation.scoring import EvaluationDataset
from hf_absa.schema import DIMENSIONS, TASKS, Span, make_tuple, project_to_task


def example(text, *triplets):
    """Return an example from (aspect, opinion, polarity) strings. A term is its first occurrence, or `None`."""

    def find_span(term):
        return term and Span(text.index(term), text.index(term) + len(term))

    tuples = [make_tuple(text, *map(find_span, terms), polarity=polarity) for *terms, polarity in triplets]
    return {"id": text, "text": text, "tuples": tuples}


def quad_example(text, *quads):
    """Return an example from (aspect, opinion, category, polarity) strings."""
    row = example(text, *((aspect, opinion, polarity) for aspect, opinion, _, polarity in quads))
    return row | {"tuples": [item | {"category": quad[2]} for item, quad in zip(row["tuples"], quads, strict=True)]}


def triplets(tuples):
    return sorted(((item["aspect"], item["opinion"], item["polarity"]) for item in tuples), key=str)


EXAMPLES = [
    example("The screen is sharp.", ("screen", "sharp", "positive")),
    example(
        "Weak battery life but a lovely case.", ("battery life", "Weak", "negative"), ("case", "lovely", "positive")
    ),
    example("The soup was not good.", ("soup", "not good", "negative")),
    example("Our waiter was kind and quick.", ("waiter", "kind", "positive"), ("waiter", "quick", "positive")),
    example("An average room.", ("room", "average", "neutral")),
    example("We left at six."),
]
TEXTS = [row["text"] for row in EXAMPLES]


_VALENCE_AND_AROUSAL = {"positive": (8.0, 7.0), "negative": (2.0, 6.0), "neutral": (5.0, 3.0)}


def as_task(examples, task):
    """Project `examples` to the elements of `task`. The valence and arousal are derived from the polarity."""

    def convert_tuple(item):
        return project_to_task(item | dict(zip(DIMENSIONS, _VALENCE_AND_AROUSAL[item["polarity"]], strict=True)), task)

    rows = [row | {"tuples": list(map(convert_tuple, row["tuples"]))} for row in examples]
    return [row for row in rows if row["tuples"] or not TASKS[task].has_given_aspects]


def inputs_for(task, examples=EXAMPLES):
    """Return the pipeline inputs of `task` for `examples`."""
    return EvaluationDataset("", as_task(examples, task), task=task).inputs


def write_examples(path, examples):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in examples))
    return path


def save_tiny_encoder(directory, model_type="bert", **overrides):
    """Save an encoder with one token per word of the samples, and one per letter of any other word."""
    words = sorted({word for text in TEXTS for word in re.findall(r"\w\w+", text.lower())})
    letters = list(string.ascii_lowercase + string.digits)
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.punctuation, *words, *letters]
    tokens += [f"##{letter}" for letter in letters]
    BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained(directory)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
    config = AutoConfig.for_model(model_type, vocab_size=len(tokens), pad_token_id=0, **sizes | overrides)
    torch.manual_seed(0)
    AutoModel.from_config(config).save_pretrained(directory)
    return directory
