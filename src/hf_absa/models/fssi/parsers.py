"""Dependency parsers. Each parses a list of words as one sentence, and never downloads a model."""

import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from importlib.metadata import entry_points
from itertools import batched
from pickle import UnpicklingError
from typing import Any, ClassVar

import numpy as np
import torch
from cachetools import LRUCache

from hf_absa.devices import Device, resolve_device
from hf_absa.errors import InvalidValueError, import_extra
from hf_absa.text.words import normalize_word

_CACHE_SIZE = 8192
_BATCH_SIZE = 128
_MASKED_LOGIT = np.float32(-1e9)


class Parser(ABC):
    """Maps words to arcs `[num_words, num_words]`: `arcs[i, j]` is the probability that word j is the head of word i.

    The root has no column. With `soft=False`, the arcs are those of the highest-scoring tree, and are 0 or 1.
    """

    #: The name of the library's module, and of the extra that installs it.
    library_name: ClassVar[str]
    default_model: ClassVar[str]
    model_pattern: ClassVar[str]
    download_command: ClassVar[str]

    def __init__(self, model_name: str, soft: bool, device: Device | None = None) -> None:
        self.model_name, self.soft, self.device = model_name, soft, device
        self._cache: LRUCache[tuple[str, ...], np.ndarray] = LRUCache(_CACHE_SIZE)
        self._lock = threading.Lock()
        try:
            self.nlp = self._load_pipeline(import_extra(self.library_name, self.library_name))
        except FileNotFoundError as error:
            command = self.download_command.format(model_name)
            raise OSError(f"The {self.library_name} model {model_name!r} is not installed. Run: {command}") from error

    def parse_sentences(self, sentences: Sequence[tuple[str, ...]]) -> list[np.ndarray]:
        """Return the arcs of each sentence. Uncached sentences are parsed in batches of similar length."""
        with self._lock:
            arcs = {words: self._cache[words] for words in sentences if words in self._cache}
            uncached = [words for words in dict.fromkeys(sentences) if words not in arcs]
            for batch in batched(sorted(uncached, key=len), _BATCH_SIZE):
                results = self._parse_batch([list(map(normalize_word, words)) for words in batch])
                arcs.update(zip(batch, results, strict=True))
            self._cache.update(arcs)
        return [arcs[words] for words in sentences]

    def clear_cache(self) -> None:
        with self._lock:
            self._cache.clear()

    @abstractmethod
    def _load_pipeline(self, library: Any) -> Any:
        """Load the library's pipeline, or raise `FileNotFoundError` if the model is not installed."""

    @abstractmethod
    def _parse_batch(self, sentences: list[list[str]]) -> list[np.ndarray]: ...


def convert_heads_to_arcs(heads: Sequence[int]) -> np.ndarray:
    """Return the arcs of a tree from its 1-based head indices, where 0 is the root."""
    return np.eye(len(heads) + 1, dtype=np.float32)[list(heads), 1:]


def build_dependency_graph(arcs: np.ndarray) -> np.ndarray:
    """Return A^syn: the undirected graph of `arcs`, with self-loops."""
    graph = arcs + arcs.T
    np.fill_diagonal(graph, 1)
    return graph


class SpacyParser(Parser):
    """spaCy's parser is transition-based, so an arc's probability is its probability mass in a beam of parses."""

    library_name = "spacy"
    default_model = "en_core_web_sm"
    model_pattern = r"[a-z]{2,3}(_[a-z0-9]+)+"
    download_command = "python -m spacy download {}"
    beam_width = 16

    def _load_pipeline(self, library: Any) -> Any:
        # `spacy.load` would import any installed package of that name, or execute a directory's config. The name
        # comes from a downloaded file, so only packages with a `spacy_models` entry point are accepted.
        modules = {entry.name: entry.module for entry in entry_points(group="spacy_models")}
        if self.model_name not in modules:
            raise FileNotFoundError(self.model_name)
        unused_components = ["tagger", "morphologizer", "senter", "attribute_ruler", "lemmatizer", "ner"]
        nlp = library.util.load_model_from_package(modules[self.model_name], exclude=unused_components)
        if "parser" not in nlp.pipe_names:
            raise InvalidValueError(f"The spaCy model {self.model_name!r} has no dependency parser.")
        return nlp

    def _parse_batch(self, sentences: list[list[str]]) -> list[np.ndarray]:
        from spacy.tokens import Doc

        # Outside a memory zone, spaCy's vocabulary grows with every new word.
        with self.nlp.memory_zone():
            docs = [Doc(self.nlp.vocab, words, sent_starts=[True] + [False] * (len(words) - 1)) for words in sentences]
            docs = list(self.nlp.pipe(docs, disable=["parser"] if self.soft else []))
            if self.soft:
                return self._compute_head_probabilities(docs)
            heads = ([0 if word.head.i == word.i else word.head.i + 1 for word in doc] for doc in docs)
            return list(map(convert_heads_to_arcs, heads))

    def _compute_head_probabilities(self, docs: list[Any]) -> list[np.ndarray]:
        """Run a beam search in which a parse's probability is the product of its moves' probabilities.

        spaCy's `beam_parse` sums raw logits. Its released models are trained with a softmax over the valid moves of
        one step, so that sum is not a log-probability, and it gives incorrect arcs a probability near 1.
        """
        from spacy.pipeline._parser_internals._beam_utils import BeamBatch

        parser = self.nlp.get_pipe("parser")
        moves = parser.moves
        # Whether a move is valid depends only on its type, the first letter of a name such as "L-nsubj".
        move_names = [moves.get_class_name(move) for move in range(moves.n_moves)]
        _, first_moves, move_types = np.unique([name[0] for name in move_names], return_index=True, return_inverse=True)
        beams = BeamBatch(moves, moves.init_batch(docs), None, self.beam_width)
        network = parser.model.predict(docs)
        while states := beams.get_unfinished_states():
            is_valid = np.array([[moves.is_valid(state, move_names[i]) for i in first_moves] for state in states], bool)
            logits = np.where(is_valid[:, move_types], network.ops.to_numpy(network.predict(states)), _MASKED_LOGIT)
            beams.advance(torch.from_numpy(logits).log_softmax(-1).numpy())
        network.clear_memory()

        results = [np.zeros((len(doc), len(doc)), dtype=np.float32) for doc in docs]
        for arcs, probabilities in zip(results, parser.scored_parses(list(beams))[0], strict=True):
            for (word, head), probability in probabilities.items():
                arcs[word, head] = probability * (word != head)  # In spaCy, the head of the root is the root.
        return results


class StanzaParser(Parser):
    """Stanza's parser is graph-based, so an arc's probability is a softmax over the word's possible heads."""

    library_name = "stanza"
    default_model = "en"
    model_pattern = r"[a-z]{2,3}(-[a-z]+)?"
    download_command = "python -c \"import stanza; stanza.download('{}')\""
    _TAGGING_PROCESSORS = "tokenize,pos,lemma"

    def _load_pipeline(self, library: Any) -> Any:
        try:
            return library.Pipeline(
                self.model_name,
                processors=f"{self._TAGGING_PROCESSORS},depparse",
                tokenize_pretokenized=True,
                download_method=None,
                device=str(resolve_device(self.device)),
                logging_level="ERROR",
            )
        except UnpicklingError as error:
            raise OSError(
                f"PyTorch {torch.__version__} cannot read the Stanza model {self.model_name!r} safely. Stanza uses a "
                'file format that PyTorch 2.16 and later reject. Run: pip install "torch<2.16"'
            ) from error

    def _parse_batch(self, sentences: list[list[str]]) -> list[np.ndarray]:
        if self.soft:
            return self._compute_head_probabilities(self.nlp(sentences, processors=self._TAGGING_PROCESSORS))
        return [convert_heads_to_arcs([word.head for word in tree.words]) for tree in self.nlp(sentences).sentences]

    def _compute_head_probabilities(self, document: Any) -> list[np.ndarray]:
        """Call the parser's network directly, because Stanza's pipeline returns only the tree."""
        from stanza.models.common.utils import unsort
        from stanza.models.depparse.data import DataLoader
        from stanza.models.depparse.trainer import unpack_batch

        parser = self.nlp.processors["depparse"]
        network = parser.trainer.model.eval()
        options = {"vocab": parser.vocab, "evaluation": True, "sort_during_eval": False}
        results = []
        for batch in DataLoader(document, parser.config["batch_size"], parser.config, parser.pretrain, **options):
            inputs, order, word_order, lengths, word_lengths, text = unpack_batch(batch, network.get_device())
            with torch.no_grad():
                _, (logits, *_) = network(*inputs, word_order, lengths, word_lengths, text)
            # Position 0 is the root. Stanza's softmax includes the padding, so recompute it without.
            arcs = [torch.tensor(row[1:n, :n]).softmax(-1)[:, 1:] for row, n in zip(logits, lengths, strict=True)]
            results += unsort([(item.flip(0, 1) if parser.config.get("reversed") else item) for item in arcs], order)
        return [arcs.numpy() for arcs in results]


PARSERS: dict[str, type[Parser]] = {"stanza": StanzaParser, "spacy": SpacyParser}


def check_parser_name(parser: str, model_name: str | None) -> None:
    """Reject paths, dotted module names, and characters that are unsafe in the printed download command."""
    if not (isinstance(model_name, str) and re.fullmatch(PARSERS[parser].model_pattern, model_name)):
        example = PARSERS[parser].default_model
        raise InvalidValueError(f"`parser_model` must be a {parser} model name like {example!r}, not {model_name!r}.")


@cache
def load_parser(parser: str, model_name: str, soft: bool, device: Device | None = None) -> Parser:
    """Load a parser once per process. If it is not installed, the error contains the installation command."""
    check_parser_name(parser, model_name)  # Config fields can be modified after validation.
    return PARSERS[parser](model_name, soft, device)
