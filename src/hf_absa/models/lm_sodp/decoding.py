"""Constrained decoding: the grammar of a view, and batched greedy generation under that grammar."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from transformers import PreTrainedModel

from hf_absa.base.processing import Feature, batch_by_length
from hf_absa.layers.padding import pad_inputs, pad_sequences
from hf_absa.models.lm_sodp.configuration import ELEMENTS
from hf_absa.models.lm_sodp.template import Template, Tokens
from hf_absa.schema import TERMS, Span

logger = logging.getLogger(__name__)

#: Maps a token to the child node, and `_VALUE` to the value of the path to this node if that path is complete.
Trie = dict[int, Any]
_VALUE = -1
# Removing finished rows copies the key-value cache, which is worthwhile once they are a quarter of the batch.
_MIN_ACTIVE_FRACTION = 0.75


class GeneratedTuple(NamedTuple):
    """Each term has the spans of all occurrences of its tokens in the sentence, and none if it is implicit."""

    aspect: tuple[Span, ...] = ()
    opinion: tuple[Span, ...] = ()
    category: str | None = None
    polarity: str | None = None


class _ParseState(NamedTuple):
    slot: int
    node: Trie
    partial_tuple: GeneratedTuple = GeneratedTuple()
    tuples: tuple[GeneratedTuple, ...] = ()


class ViewParser:
    """An incremental parser of one view. A duplicate tuple ends the view, because T5 then often loops.

    It tracks all possible parses at once, because a term's next token may also start the next marker.

    Args:
        tries: The sentence's tries, from `build_tries`.
        order: The element order, such as "OAS".
        eos_token_id: The token that ends the view.
    """

    def __init__(self, tries: dict[str, Trie], order: str, eos_token_id: int) -> None:
        elements = [ELEMENTS[letter] for letter in order]
        self._slots = ["separator", *(slot for element in elements for slot in (f"{element}_marker", element))]
        self._tries, self._eos_token_id = [tries[slot] for slot in self._slots], eos_token_id
        self._states = [_ParseState(0, {eos_token_id: {}}), _ParseState(1, self._tries[1])]
        self.length = 0
        self.is_finished = False

    @property
    def tuples(self) -> tuple[GeneratedTuple, ...]:
        """The complete tuples parsed so far."""
        return self._states[0].tuples

    def get_allowed_tokens(self) -> list[int]:
        return sorted({token for state in self._states for token in state.node} - {_VALUE})

    def consume_token(self, token: int) -> None:
        advanced = [state._replace(node=state.node[token]) for state in self._states if token in state.node]
        self.length += 1
        self.is_finished = token == self._eos_token_id
        # States at the same slot and node accept the same continuations, so only the first is kept.
        unique_states: dict[tuple[int, int], _ParseState] = {}
        for successor in (successor for state in advanced for successor in self._expand_state(state)):
            unique_states.setdefault((successor.slot, id(successor.node)), successor)
        self._states = list(unique_states.values())

    def consume_forced_tokens(self) -> list[int]:
        """Consume and return the following tokens that have no alternative."""
        tokens = []
        while not self.is_finished and len(allowed := self.get_allowed_tokens()) == 1:
            self.consume_token(allowed[0])
            tokens += allowed
        return tokens

    def _expand_state(self, state: _ParseState) -> Iterator[_ParseState]:
        slot, node, item, tuples = state
        if _VALUE in node:
            if self._slots[slot] in item._fields:
                item = item._replace(**{self._slots[slot]: node[_VALUE]})
            if slot + 1 < len(self._slots):
                yield _ParseState(slot + 1, self._tries[slot + 1], item, tuples)
            elif item in tuples:
                yield _ParseState(0, {self._eos_token_id: {}}, tuples=tuples)
            else:
                yield _ParseState(0, self._tries[0] | {self._eos_token_id: {}}, tuples=(*tuples, item))
        if node.keys() != {_VALUE}:
            yield state


def build_tries(template: Template, features: Sequence[Feature]) -> list[dict[str, Trie]]:
    """Return, for each sentence, the token sequences that the separator, each marker and each element may have.

    A term is a span of whole words or the implicit word, and a category or polarity is one of the template's labels.
    """
    shared = {f"{element}_marker": _build_trie([(None, tokens)]) for element, tokens in template.markers.items()}
    shared |= {element: _build_trie(labels.items()) for element, labels in template.labels.items()}
    shared["separator"] = _build_trie([(None, template.separator)])
    implicit = template.implicit_words
    return [
        shared | {term: _insert_path(spans, implicit[term], ()) if term in implicit else spans for term in TERMS}
        for spans in map(_build_span_trie, features)
    ]


def _build_trie(entries: Iterable[tuple[Any, Tokens]]) -> Trie:
    root: Trie = {}
    for value, tokens in entries:
        root = _insert_path(root, tokens, value)
    return root


def _insert_path(node: Trie, tokens: Tokens, value: Any) -> Trie:
    """Return a copy of `node` in which `tokens` lead to `value`. All other branches are shared with `node`."""
    return node | ({tokens[0]: _insert_path(node.get(tokens[0], {}), tokens[1:], value)} if tokens else {_VALUE: value})


def _build_span_trie(feature: Feature) -> Trie:
    words = [feature["input_ids"][start:end] for start, end in pairwise(feature["boundaries"])]
    root: Trie = {}
    for start in range(len(words)):
        node = root
        for end, tokens in enumerate(words[start:], start + 1):
            for token in tokens:
                node = node.setdefault(token, {})
            node[_VALUE] = (*node.get(_VALUE, ()), Span(start, end))
    return root


def generate_views(t5: PreTrainedModel, inputs: list[list[int]], parsers: list[ViewParser], max_length: int) -> None:
    """Generate from each of the `inputs` until its parser is finished or has consumed `max_length` tokens.

    The tokens equal those of a greedy `t5.generate` with the same constraints. This loop removes finished rows, feeds
    forced tokens in one pass, stops a row once its remainder is forced, and computes only the allowed tokens' logits.
    """
    views = [{"input_ids": ids, "parser": parser} for ids, parser in zip(inputs, parsers, strict=True)]
    for batch in batch_by_length(views, t5.device.type):
        _generate_batch(t5, batch, max_length)
    if count := sum(not parser.is_finished for parser in parsers):
        logger.warning("%d views reached `max_target_length=%d`, so tuples may be missing.", count, max_length)


def _generate_batch(t5: PreTrainedModel, views: Sequence[Feature], max_length: int) -> None:
    inputs = pad_inputs(views, t5.config.pad_token_id, t5.device)
    states, mask, cache = t5.encoder(**inputs).last_hidden_state, inputs["attention_mask"], None
    parsers: list[ViewParser] = [view["parser"] for view in views]
    pending = [[t5.config.decoder_start_token_id] for _ in views]  # The tokens that the decoder has not processed yet.
    while active := [row for row, item in enumerate(parsers) if not item.is_finished and item.length < max_length]:
        if cache is not None and len(active) <= _MIN_ACTIVE_FRACTION * len(parsers):
            indices = torch.tensor(active, device=t5.device)
            cache.batch_select_indices(indices)
            states, mask = states[indices], mask[indices]
            parsers, pending = [parsers[row] for row in active], [pending[row] for row in active]
            active = list(range(len(active)))
        width = min(len(pending[row]) for row in active)
        input_ids = pad_sequences([tokens[:width] for tokens in pending], t5.config.pad_token_id).to(t5.device)
        output = t5.decoder(
            input_ids=input_ids, encoder_hidden_states=states, encoder_attention_mask=mask, cache=cache, use_cache=True
        )
        cache, pending = output.cache, [tokens[width:] for tokens in pending]
        ready = [row for row in active if not pending[row]]
        allowed = pad_sequences([parsers[row].get_allowed_tokens() for row in ready], -1).to(t5.device)
        # T5 may scale the hidden states before its head, which does not change the argmax.
        hidden_states = output.last_hidden_state[ready, -1].float()
        logits = torch.einsum("rw,row->ro", hidden_states, t5.lm_head.weight[allowed].float())
        best = allowed.gather(1, logits.masked_fill(allowed < 0, -torch.inf).argmax(1, keepdim=True))
        for row, (token,) in zip(ready, best.tolist(), strict=True):
            parsers[row].consume_token(token)
            pending[row] = [token, *parsers[row].consume_forced_tokens()]
