"""Batched generation and scoring of token sequences with a `transformers` model."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput

from hf_absa.layers.padding import pad_inputs, pad_sequences
from hf_absa.llm.base import Decoding, LogProbabilities

TokenIds = Sequence[int]

# A sequence-to-sequence model rebatches its unfinished requests at these fractions of `max_new_tokens`, so that one
# long response does not delay a whole batch. Resuming costs about as much as generating a few tokens.
_REBATCH_FRACTIONS = (0.2, 0.4, 0.65)
_MIN_REBATCH_LENGTH = 6


@dataclass
class Request:
    """The generation state of one prompt. `is_finished` means that the model has generated a stop token."""

    prompt: str
    input_ids: list[int]
    output_ids: list[int] = field(default_factory=list)
    is_finished: bool = False
    encoder_states: Tensor | None = None
    generator: torch.Generator | None = None


def generate_tokens(
    model: PreTrainedModel, requests: Iterable[Request], decoding: Decoding, get_batch_size: Callable[[Request], int]
) -> Iterator[Request]:
    """Yield each request once it is finished or has `max_new_tokens`. A batch's first request determines its size."""

    def extend_requests(requests: Iterable[Request], length: int) -> Iterator[Request]:
        batch: list[Request] = []
        for request in requests:
            if request.is_finished:
                yield request
                continue
            batch.append(request)
            if len(batch) >= get_batch_size(batch[0]):
                yield from _extend_batch(model, batch, length, decoding)
                batch = []
        if batch:
            yield from _extend_batch(model, batch, length, decoding)

    for fraction in _REBATCH_FRACTIONS if model.config.is_encoder_decoder else ():
        if (length := round(fraction * decoding.max_new_tokens)) >= _MIN_REBATCH_LENGTH:
            requests = extend_requests(requests, length)
    return extend_requests(requests, decoding.max_new_tokens)


@torch.no_grad()
def _extend_batch(model: PreTrainedModel, batch: list[Request], length: int, decoding: Decoding) -> list[Request]:
    """Extend `output_ids`, which have the same length in all requests, to at most `length` tokens."""
    is_seq2seq = model.config.is_encoder_decoder
    inputs = _pad_prompts(model, [request.input_ids for request in batch])
    output_start = 1 if is_seq2seq else inputs["input_ids"].shape[1]
    if is_seq2seq:
        saved = [request.encoder_states for request in batch if request.encoder_states is not None]
        states = pad_sequence(saved, batch_first=True) if saved else model.get_encoder()(**inputs).last_hidden_state
        inputs = _build_decoder_inputs(model, states, inputs["attention_mask"], [item.output_ids for item in batch])
    sampler = [_build_sampler(batch, decoding)] if decoding.temperature else None
    output = model.generate(**inputs, max_new_tokens=length - len(batch[0].output_ids), logits_processor=sampler)
    stop_ids = model.generation_config.eos_token_id or []
    for index, (request, tokens) in enumerate(zip(batch, output[:, output_start:].tolist(), strict=True)):
        end = next((position for position, token in enumerate(tokens) if token in stop_ids), len(tokens))
        request.output_ids, request.is_finished = tokens[:end], end < len(tokens)
        can_resume = is_seq2seq and not request.is_finished and length < decoding.max_new_tokens
        request.encoder_states = states[index, : len(request.input_ids)].clone() if can_resume else None
    return batch


def _build_sampler(batch: Sequence[Request], decoding: Decoding) -> Callable[[Tensor, Tensor], Tensor]:
    """Return a logits processor that makes greedy search sample, by the Gumbel-max trick."""
    # With one generator per prompt, a sample is independent of its batch, and the global random state is unchanged.
    for request in batch:
        digest = hashlib.sha256(f"{decoding.seed} {request.prompt}".encode()).digest()
        request.generator = request.generator or torch.Generator().manual_seed(int.from_bytes(digest[:8]))

    def add_gumbel_noise(input_ids: Tensor, scores: Tensor) -> Tensor:
        noise = torch.stack([torch.empty(scores.shape[1]).exponential_(generator=item.generator) for item in batch])
        return scores - decoding.temperature * noise.clamp_min(1e-30).log().to(scores.device)

    return add_gumbel_noise


@torch.no_grad()
def compute_log_probabilities(
    model: PreTrainedModel, prompts: Sequence[TokenIds], responses: Sequence[Sequence[TokenIds]]
) -> LogProbabilities:
    """Score the candidates `responses[i]` of each `prompts[i]`. Those that differ in the last token share a pass."""
    prefixes = list(dict.fromkeys((index, tuple(ids[:-1])) for index, row in enumerate(responses) for ids in row))
    if model.config.is_encoder_decoder:
        inputs, indices = _pad_prompts(model, prompts), [index for index, _ in prefixes]
        states, mask = model.get_encoder()(**inputs).last_hidden_state[indices], inputs["attention_mask"][indices]
        inputs = _build_decoder_inputs(model, states, mask, [prefix for _, prefix in prefixes])
        logits = model(**inputs, use_cache=False).logits
    else:
        logits = []
        for index, prefix in prefixes:
            input_ids, count = torch.tensor([[*prompts[index], *prefix]], device=model.device), len(prefix) + 1
            logits.append(model(input_ids=input_ids, use_cache=False, logits_to_keep=count).logits[0, -count:])
    scores = {key: values.float().log_softmax(-1) for key, values in zip(prefixes, logits, strict=True)}
    return [
        [scores[index, tuple(ids[:-1])][range(len(ids)), list(ids)].tolist() for ids in row]
        for index, row in enumerate(responses)
    ]


def _pad_prompts(model: PreTrainedModel, prompts: Sequence[TokenIds]) -> dict[str, Tensor]:
    """Pad on the right for an encoder, and on the left for a causal model."""
    is_causal = not model.config.is_encoder_decoder
    features = [{"input_ids": ids[::-1] if is_causal else ids} for ids in prompts]
    inputs = pad_inputs(features, model.generation_config.pad_token_id, model.device)
    return {name: tensor.flip(1) for name, tensor in inputs.items()} if is_causal else inputs


def _build_decoder_inputs(model: PreTrainedModel, states: Tensor, mask: Tensor, prefixes: Sequence[TokenIds]) -> dict:
    config = model.generation_config
    ids = pad_sequences([[config.decoder_start_token_id, *prefix] for prefix in prefixes], config.pad_token_id)
    return {
        "encoder_outputs": BaseModelOutput(states),
        "attention_mask": mask,
        "decoder_input_ids": ids.to(mask.device),
    }
