"""Scoring of queries on one batch, with a cache so that each sentence, prompt and memory entry is encoded once."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from itertools import batched
from typing import NamedTuple

import torch
from torch import Tensor

from hf_absa.base.modeling import AbsaModel
from hf_absa.layers.lengths import group_by_length
from hf_absa.layers.padding import make_length_mask, pad_sequences
from hf_absa.layers.words import gather_states
from hf_absa.models.daster.layers import FIRST_VIRTUAL_TOKEN_ID, pack_ids
from hf_absa.models.daster.steps import Step, Triplet
from hf_absa.schema import POLARITIES, TERMS, Span

#: The fixed token sequences in prompts, in the row order of the model's `prompt_tokens` argument.
PROMPT_TOKEN_NAMES = ("prefix", "suffix", "mask", "unknown", *TERMS, *POLARITIES)
# The maximum number of tokens or words in one call, which bounds memory for any number of queries.
_MAX_CALL_SIZE = 8192

TokenIds = tuple[int, ...]


class SentenceBatch(NamedTuple):
    """An unpadded batch. `packed_ids` are the `token_ids` packed with their part-of-speech ids."""

    token_ids: list[TokenIds]
    packed_ids: list[TokenIds]
    boundaries: list[tuple[int, ...]]
    prompt_tokens: dict[str, TokenIds]


class Memory(NamedTuple):
    """One round's memory M, `[batch_size, num_tokens, width]`, and H_aug, which is `None` with joint fusion."""

    states: Tensor
    mask: Tensor
    word_states: Tensor | None


class QueryScorer:
    """Computes the logits of a step's answers. A query is a partial triplet with the step's given elements."""

    def __init__(self, model: AbsaModel, batch: SentenceBatch) -> None:
        self.model, self.config, self.device = model, model.config, model.device
        self.batch, self.prompt_tokens = batch, batch.prompt_tokens
        self.is_joint = self.config.prompt_fusion == "joint"
        self.state_cache: dict[TokenIds, Tensor] = {}
        self.word_mask = make_length_mask([len(row) - 1 for row in batch.boundaries]).to(self.device)
        self.first_token_indices = pad_sequences([row[:-1] for row in batch.boundaries]).to(self.device)
        self._pack_ids = partial(pack_ids, self.config.encoder_config.vocab_size)

    def prefetch_states(self, triplets: Iterable[Triplet], queries: dict[Step, list[Triplet]]) -> None:
        """Encode the sentences, memory entries and prompts together, so that rows of similar length share a call."""
        rows = [*map(self._build_memory_entry, triplets), *(() if self.is_joint else self.batch.packed_ids)]
        if self.config.prompt_fusion != "pooled":
            rows += [self.build_prompt(step, query) for step in queries for query in queries[step]]
        self.encode_rows(rows)

    def encode_rows(self, rows: Iterable[TokenIds]) -> None:
        """Add the states of the uncached rows to `state_cache`."""
        uncached = [row for row in dict.fromkeys(rows) if row not in self.state_cache]
        for indices in group_by_length(list(map(len, uncached)), _MAX_CALL_SIZE):
            group = [uncached[index] for index in indices]
            lengths = list(map(len, group))
            mask = make_length_mask(lengths).to(self.device)
            states = self.model.encode(pad_sequences(group).to(self.device), mask.long())
            self.state_cache.update(zip(group, states[mask].split(lengths), strict=True))

    def encode_memory(self, triplets: Iterable[Triplet]) -> Memory:
        triplets = sorted(triplets)
        self.prefetch_states(triplets, {})
        lengths = [0] * len(self.word_mask)
        entries = [self.model.memory_attention.null.weight[:0]]  # Gives an empty memory its width and dtype.
        for triplet in triplets:
            entries.append(self.state_cache[self._build_memory_entry(triplet)])
            lengths[triplet.sentence_index] += len(entries[-1])
        states, mask = _pad_states(entries, lengths)
        word_states = None if self.is_joint else self.model.memory_attention(self._word_states, states, mask)
        return Memory(states, mask, word_states)

    def score_queries(self, memory: Memory, step: Step, queries: Sequence[Triplet]) -> Tensor:
        """Return span logits `[num_queries, num_words, num_words]` or polarity logits `[num_queries, 3]`."""
        chunks = batched(queries, max(1, _MAX_CALL_SIZE // self.word_mask.shape[1]))
        return torch.cat([self._score_chunk(memory, step, chunk) for chunk in chunks])

    def build_prompt(self, step: Step, query: Triplet) -> TokenIds:
        """Return the query's tokens between the step's virtual tokens, preceded by the sentence if fusion is joint."""
        token_ids = self._get_element_ids(query, step.given)
        if step.target == "polarity" or not step.given:
            token_ids += self.prompt_tokens["mask" if step.given else step.target]
        count, unknown_id = self.config.num_virtual_tokens, self.prompt_tokens["unknown"][0]
        first_id = FIRST_VIRTUAL_TOKEN_ID + 2 * count * step.number
        virtual_ids = [self._pack_ids(unknown_id, prompt_id=first_id + index) for index in range(2 * count)]
        prefix = self._mark_terms(query) if self.is_joint else self.prompt_tokens["prefix"]
        return (*prefix, *virtual_ids[:count], *token_ids, *virtual_ids[count:], *self.prompt_tokens["suffix"])

    def _score_chunk(self, memory: Memory, step: Step, queries: Sequence[Triplet]) -> Tensor:
        make_tensor = partial(torch.tensor, device=self.device)
        indices = make_tensor([query.sentence_index for query in queries])
        given = {element: make_tensor([getattr(query, element) for query in queries]) for element in step.given}
        word_mask = self.word_mask[indices]
        words = None if memory.word_states is None else memory.word_states.index_select(0, indices)
        if self.config.prompt_fusion == "pooled":
            prompt, words = self.model.pooled_prompts(words, step, given)
            prompt_mask = word_mask.new_ones(prompt.shape[:2])
            mask_position = torch.zeros_like(indices)[:, None]
        else:
            prompt, prompt_mask = self._encode_and_pad([self.build_prompt(step, query) for query in queries])
            num_tokens_after_mask = self.config.num_virtual_tokens + len(self.prompt_tokens["suffix"])
            mask_position = prompt_mask.sum(1, keepdim=True) - num_tokens_after_mask - 1

        if self.is_joint:
            states = gather_states(prompt, torch.cat([mask_position, self.first_token_indices[indices]], dim=1))
            states = self.model.memory_attention(states, memory.states[indices], memory.mask[indices])
            return self.model.step_heads(states[:, 1:], word_mask, states[:, 0], step)
        prompt, words = self.model.fusion_layers(prompt, words, torch.cat([prompt_mask, word_mask], dim=1), given)
        return self.model.step_heads(words, word_mask, gather_states(prompt, mask_position)[:, 0], step)

    @cached_property
    def _word_states(self) -> Tensor:
        return gather_states(self._encode_and_pad(self.batch.packed_ids)[0], self.first_token_indices)

    def _encode_and_pad(self, rows: Sequence[TokenIds]) -> tuple[Tensor, Tensor]:
        self.encode_rows(rows)
        return _pad_states([self.state_cache[row] for row in rows], list(map(len, rows)))

    def _get_token_slice(self, triplet: Triplet, span: Span) -> slice:
        boundaries = self.batch.boundaries[triplet.sentence_index]
        return slice(boundaries[span.start], boundaries[span.end])

    def _get_element_ids(self, triplet: Triplet, elements: Sequence[str]) -> TokenIds:
        token_ids: TokenIds = ()
        for value in (getattr(triplet, element) for element in elements):
            if isinstance(value, Span):
                token_ids += self.batch.token_ids[triplet.sentence_index][self._get_token_slice(triplet, value)]
            elif value is not None:
                token_ids += self.prompt_tokens[POLARITIES[value]]
        return token_ids

    def _build_memory_entry(self, triplet: Triplet) -> TokenIds:
        token_ids = self._get_element_ids(triplet, (*TERMS, "polarity"))
        return self.prompt_tokens["prefix"] + token_ids + self.prompt_tokens["suffix"]

    def _mark_terms(self, query: Triplet) -> list[int]:
        """Return the sentence's packed ids, with prompt id 1 added on the given aspect and 2 on the given opinion."""
        row = list(self.batch.packed_ids[query.sentence_index])
        for prompt_id, span in enumerate((query.aspect, query.opinion), start=1):
            if span:
                token_slice = self._get_token_slice(query, span)
                row[token_slice] = [self._pack_ids(packed_id, prompt_id=prompt_id) for packed_id in row[token_slice]]
        return row


def _pad_states(states: list[Tensor], lengths: list[int]) -> tuple[Tensor, Tensor]:
    """Concatenate `states`, split the vectors into padded rows of `lengths`, and return the rows and their mask."""
    vectors = torch.cat(states)
    mask = make_length_mask(lengths).to(vectors.device)
    return vectors.new_zeros(*mask.shape, vectors.shape[1]).index_put((mask,), vectors), mask
