"""Encoding of a sentence, an element order and tuples as T5 tokens."""

from functools import cache
from itertools import chain
from typing import Any

from transformers import PreTrainedTokenizerBase

from hf_absa.base.processing import Feature
from hf_absa.errors import InvalidValueError
from hf_absa.models.lm_sodp.configuration import ELEMENTS, LmSodpConfig
from hf_absa.schema import POLARITIES, TASKS, TERMS, WordTuple

Tokens = tuple[int, ...]

#: The instructions of the paper's Table 3.
PAPER_PROMPTS = {
    "aspect": (
        "In this task, you are given a sentence. The task is to extract all the specific words or phrases (aspect "
        "terms) that represent an attribute or feature of an entity being evaluated in the sentence. List only the "
        "extracted words/phrases themselves."
    ),
    "opinion": (
        "In this task, you are given a sentence. The task is to extract all the specific words or phrases (opinion "
        "targets) that express a sentiment (positive, negative, or neutral) in the sentence. It might be '{null}' for "
        "implicit opinion."
    ),
    "category": (
        "In this task, you are given a sentence and a predefined set of aspect categories. The task is to determine "
        "which aspect category (or categories) from the predefined set the sentiment expressed in the sentence belongs "
        "to. The sentence may not explicitly mention the category name. Predefined Aspect Categories: {categories}"
    ),
    "polarity": (
        "In this task, you are given a sentence and a specific aspect term within that sentence. The task is to "
        'classify the sentiment expressed towards that specific aspect term as "positive", "negative", or "neutral".'
    ),
}
# A checkpoint without `manual_prompts` was trained with these.
_SHORT_PROMPTS = {
    "aspect": "List the terms that are being evaluated.",
    "opinion": "List the words that evaluate them, or {null} if there are none.",
    "category": "Choose the category from: {categories}.",
    "polarity": "Give the polarity of the aspect.",
}


def verbalize_category(category: str) -> str:
    """Convert a category label to lower-case words.

    >>> verbalize_category("FOOD#STYLE_OPTIONS")
    'food style options'
    """
    return " ".join(category.lower().replace("#", " ").replace("_", " ").split())


class Template:
    """The input and target format for one task and dataset.

    ```text
    input:  the soup was cold . [O] <opinion prompt> [A] <aspect prompt> [S] <polarity prompt>
    target: [O] cold [A] soup [S] terrible [SSEP] [O] ...
    ```

    Attributes:
        markers: The tokens of each element's marker.
        labels: For the category and the polarity, the tokens of each label.
        implicit_words: For each term that may be implicit, the tokens of its placeholder word.
    """

    def __init__(
        self, config: LmSodpConfig, tokenizer: PreTrainedTokenizerBase, task: str, dataset: str | None = None
    ) -> None:
        self._config = config
        self._encode = cache(lambda text: tuple(tokenizer.encode(text, add_special_tokens=False, verbose=False)))
        name, categories, implicit_terms = _resolve_dataset(config, task, dataset)
        self._prefix = self._encode(f"{task}: {name.rpartition('/')[2]}:") if config.multi_task else ()
        self._prompts = _build_prompts(config, categories)
        self.eos_token_id: int = tokenizer.eos_token_id
        self.markers = dict(zip(ELEMENTS.values(), map(self._encode, config.markers), strict=True))
        self.separator = self._encode(config.separator)
        self.labels = {
            "category": {category: self._encode(verbalize_category(category)) for category in categories},
            "polarity": dict(zip(POLARITIES, map(self._encode, config.polarity_words), strict=True)),
        }
        self.implicit_words = {term: self._encode(config.implicit_words[TERMS.index(term)]) for term in implicit_terms}
        for encodings in (self.markers | {config.separator: self.separator}, *self.labels.values()):
            seen: dict[Tokens, str] = {(): ""}
            for label, tokens in encodings.items():
                if seen.setdefault(tokens, label) != label or not tokens:
                    raise InvalidValueError(f"{label!r} and {seen[tokens]!r} have the same T5 tokens. Rename one.")

    def encode_input(self, feature: Feature, order: str) -> list[int]:
        """Encode the sentence, followed by each element's marker and prompt in `order`."""
        input_ids = [*self._prefix, *_get_span_tokens(feature, 0, -1)]
        for element in map(ELEMENTS.__getitem__, order):
            if element not in self._prompts:
                raise InvalidValueError(f"`learned_prompts` has no {element} prompt. Set it, or train with the recipe.")
            input_ids += self.markers[element] + self._encode(self._prompts[element])
        return [*input_ids, self.eos_token_id]

    def encode_target(self, feature: Feature, order: str, has_markers: bool = True) -> list[int]:
        """Encode the feature's labels as marker-value pairs in `order`, followed by the end-of-sequence token."""
        tuples = (
            tuple(chain(*(self._encode_element(feature, label, ELEMENTS[letter], has_markers) for letter in order)))
            for label in sorted(feature["labels"], key=_get_sort_key)
            if label.score >= 0.5  # A target sequence cannot represent a soft label.
        )
        separator = self.separator if has_markers else ()
        joined = [*chain(*(separator + tokens for tokens in dict.fromkeys(tuples)))]
        return [*joined[len(separator) :], self.eos_token_id]

    def _encode_element(self, feature: Feature, label: WordTuple, element: str, has_marker: bool) -> Tokens:
        value = getattr(label, element)
        if element in TERMS:
            tokens = _get_span_tokens(feature, *value) if value else self.implicit_words.get(element)
        else:
            tokens = self.labels[element].get(value)
        if tokens is None:
            field = "implicit_terms" if element in TERMS else "categories"
            hint = "" if element == "polarity" else f", which the config's `{field}` do not allow"
            raise InvalidValueError(f"A tuple of {' '.join(feature['words'])!r} has the {element} {value!r}{hint}.")
        return self.markers[element] + tokens if has_marker else tokens


def _build_prompts(config: LmSodpConfig, categories: list[str]) -> dict[str, str]:
    if config.prompts == "manual":
        names = ", ".join(map(verbalize_category, categories))
        return {
            element: prompt.replace("{null}", config.implicit_words[1]).replace("{categories}", names)
            for element, prompt in (_SHORT_PROMPTS | (config.manual_prompts or {})).items()
        }
    return dict.fromkeys(ELEMENTS.values(), "") if config.prompts == "none" else config.learned_prompts or {}


def _get_sort_key(label: WordTuple) -> tuple[bool, list[int]]:
    """Sort by the start of the later term, with fully implicit tuples last."""
    starts = [span.start for span in (label.aspect, label.opinion) if span]
    return not starts, sorted(starts, reverse=True)


def _get_span_tokens(feature: Feature, start: int, end: int) -> Tokens:
    return tuple(feature["input_ids"][feature["boundaries"][start] : feature["boundaries"][end]])


def _resolve_dataset(config: LmSodpConfig, task: str, dataset: str | None) -> tuple[str, list[str], list[str]]:
    """Return the dataset's name, categories and implicit terms. Without `multi_task`, a task's datasets are merged."""
    default: dict[str, Any] = {"task": task, "categories": config.categories, "implicit_terms": config.implicit_terms}
    datasets = {name: spec for name, spec in (config.datasets or {"": default}).items() if spec["task"] == task}
    choices = ", ".join(datasets)
    if dataset is not None and config.datasets and dataset not in datasets:
        raise InvalidValueError(f"This model was not trained for {task} on {dataset}. `dataset` may be {choices}.")
    if config.multi_task and config.datasets:
        if dataset is None and len(datasets) > 1:
            raise InvalidValueError(f"This model has several {task} datasets. Set `dataset` to one of {choices}.")
        datasets = datasets if dataset is None else {dataset: datasets[dataset]}
    categories = sorted({category for spec in datasets.values() for category in spec["categories"]})
    implicit_terms = sorted({term for spec in datasets.values() for term in spec["implicit_terms"]})
    return next(iter(datasets), ""), categories if "category" in TASKS[task].elements else [], implicit_terms
