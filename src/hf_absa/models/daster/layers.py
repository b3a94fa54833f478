"""DASTER's modules, from the encoder's input embeddings to the span logits."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from hf_absa.models.daster.configuration import DasterConfig
from hf_absa.models.daster.steps import NUM_STEPS, Step
from hf_absa.schema import POLARITIES, TERMS

#: The Penn Treebank tags. Checkpoints depend on their order: a tag's id is its index plus 1, and 0 means no tag.
POS_TAGS = (
    *("#", "$", "''", "(", ")", ",", ".", ":", "``", "CC", "CD", "DT", "EX", "FW", "IN", "JJ", "JJR", "JJS", "LS"),
    *("MD", "NN", "NNP", "NNPS", "NNS", "PDT", "POS", "PRP", "PRP$", "RB", "RBR", "RBS", "RP", "SYM", "TO", "UH"),
    *("VB", "VBD", "VBG", "VBN", "VBP", "VBZ", "WDT", "WP", "WP$", "WRB"),
)
#: The logit of an invalid span. It is finite so that losses and gradients are finite.
MASKED_LOGIT = -1e4
#: Lower prompt ids mark a token of the given aspect (1), the given opinion (2) or both (3).
FIRST_VIRTUAL_TOKEN_ID = 4
# An embedding that is added to normalised states has little effect unless it is initialised near their scale.
_STATE_STD = 0.3
_ROW_MULTIPLE = 64


def disable_autocast(tensor: Tensor) -> torch.autocast:
    """Use full precision on the device of `tensor`. Half precision rounds logits, and slows small products."""
    return torch.autocast(tensor.device.type, enabled=False)


class OptionalEmbedding(nn.Embedding):
    """Embeddings for the ids 1 to `num_ids`, initialised with standard deviation `std`. The id 0 maps to zeros."""

    def __init__(self, num_ids: int, width: int, std: float) -> None:
        super().__init__(num_ids + 1, width)
        self.std = std

    def forward(self, ids: Tensor) -> Tensor:
        return super().forward(ids) * (ids > 0).unsqueeze(-1).to(self.weight.dtype)


def pack_ids(vocab_size: int, token_id: Any, pos_id: Any = 0, prompt_id: Any = 0) -> Any:
    """Combine three ids, or tensors of ids, into one. Adding packed ids adds each of their fields."""
    return token_id + vocab_size * (pos_id + (len(POS_TAGS) + 1) * prompt_id)


class PackedEncoder(nn.Module):
    """The encoder on token + POS + prompt embeddings. It takes packed ids, so it exports to ONNX like any encoder."""

    def __init__(
        self, encoder: PreTrainedModel, pos_embeddings: nn.Module | None, prompt_embeddings: nn.Module | None
    ) -> None:
        super().__init__()
        self.encoder, self.pos_embeddings, self.prompt_embeddings = encoder, pos_embeddings, prompt_embeddings
        self.config = encoder.config

    def set_attn_implementation(self, name: str) -> None:
        self.encoder.set_attn_implementation(name)

    def forward(self, input_ids: Tensor, **options: Any) -> Any:
        embeddings = self.encoder.get_input_embeddings()(input_ids % self.config.vocab_size)
        pos_and_prompt_ids = input_ids // self.config.vocab_size
        if self.pos_embeddings is not None:
            embeddings = embeddings + self.pos_embeddings(pos_and_prompt_ids % (len(POS_TAGS) + 1))
        if self.prompt_embeddings is not None:
            embeddings = embeddings + self.prompt_embeddings(pos_and_prompt_ids // (len(POS_TAGS) + 1))
        return self.encoder(inputs_embeds=embeddings, **options)


class MemoryAttention(nn.Module):
    """H_aug = H + MultiHeadAttention(H, M, M). M starts with a learned null vector, so it is never empty."""

    def __init__(self, config: DasterConfig) -> None:
        super().__init__()
        self.null = nn.Embedding(1, config.width)
        self.attention = nn.MultiheadAttention(config.width, config.num_fusion_heads, config.dropout, batch_first=True)

    def forward(self, states: Tensor, memory: Tensor, memory_mask: Tensor) -> Tensor:
        memory = torch.cat([self.null.weight.expand(len(memory), 1, -1), memory], dim=1)
        is_padding = nn.functional.pad(~memory_mask, (1, 0))
        with disable_autocast(states):
            return states + self.attention(states, memory, memory, key_padding_mask=is_padding, need_weights=False)[0]


def _compute_span_offsets(spans: Tensor, num_words: int) -> Tensor:
    """Return each word's signed distance from each span, `[num_queries, num_words]`, which is 0 inside the span."""
    positions = torch.arange(num_words, device=spans.device)
    return (positions - spans[:, :1]).clamp(max=0) + (positions - spans[:, 1:] + 1).clamp(min=0)


class PooledPrompts(nn.Module):
    """Prompt states without an encoder pass: the step's embeddings, and one vector for each given element."""

    def __init__(self, config: DasterConfig) -> None:
        super().__init__()
        # The virtual tokens, plus [MASK] or the name of a first step's target.
        self.prompt_length = 2 * config.num_virtual_tokens + 1
        self.tokens = OptionalEmbedding(NUM_STEPS * self.prompt_length, config.width, _STATE_STD)
        self.polarities = OptionalEmbedding(len(POLARITIES), config.width, _STATE_STD)
        self.terms = nn.ModuleDict({term: nn.Linear(config.width, config.width) for term in TERMS})

    def forward(self, word_states: Tensor, step: Step, given: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        """Return the prompt and word states, each with the given terms' vectors added. [MASK] is at position 0."""
        ids = 1 + step.number * self.prompt_length + torch.arange(self.prompt_length, device=word_states.device)
        prompt_parts = [self.tokens(ids).expand(len(word_states), -1, -1)]
        term_sum = torch.zeros_like(word_states[:, :1])
        for element, values in given.items():
            if element == "polarity":
                prompt_parts.append(self.polarities(values[:, None] + 1))
            else:
                is_inside = (_compute_span_offsets(values, word_states.shape[1]) == 0)[..., None]
                mean_state = (word_states * is_inside).sum(1, keepdim=True) / is_inside.sum(1, keepdim=True)
                with disable_autocast(word_states):
                    prompt_parts.append(self.terms[element](mean_state))
                term_sum = term_sum + prompt_parts[-1]
        return torch.cat(prompt_parts, dim=1) + term_sum, word_states + term_sum


def _flatten_and_pad(states: Tensor) -> Tensor:
    """Flatten `[num_queries, length, width]` to a matrix, and pad its row count to a multiple of `_ROW_MULTIPLE`."""
    # On a CPU, each new shape of a bf16 product compiles a kernel, which takes longer than these small products.
    rows = states.flatten(0, 1)
    return nn.functional.pad(rows, (0, 0, 0, -len(rows) % _ROW_MULTIPLE))


class FusionLayer(nn.Module):
    """A pre-norm Transformer layer on the result of `_flatten_and_pad`, with dropout on both residual branches."""

    def __init__(self, config: DasterConfig) -> None:
        super().__init__()
        width, self.num_heads = config.width, config.num_fusion_heads
        self.attention_input = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.attention_output = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        projections = self.attention_input(states)[: mask.numel()].to(states.dtype)
        query, key, value = projections.view(*mask.shape, 3, self.num_heads, -1).permute(2, 0, 3, 1, 4)
        with disable_autocast(states):
            context = nn.functional.scaled_dot_product_attention(query, key, value, mask[:, None, None])
        states = states + self.dropout(self.attention_output(_flatten_and_pad(context.transpose(1, 2).flatten(2))))
        return states + self.dropout(self.feed_forward(states))


class FusionLayers(nn.Module):
    """Transformer layers over [prompt; sentence], shared by all steps. Markers encode the given terms' positions."""

    def __init__(self, config: DasterConfig) -> None:
        super().__init__()
        width, self.max_offset = config.width, config.marker_reach
        num_offsets = 2 * self.max_offset + 1
        self.markers = nn.ModuleDict({term: OptionalEmbedding(num_offsets, width, _STATE_STD) for term in TERMS})
        self.layers = nn.ModuleList(FusionLayer(config) for _ in range(config.num_fusion_layers))
        self.norm = nn.LayerNorm(width)

    def forward(self, prompt: Tensor, words: Tensor, mask: Tensor, given: dict[str, Tensor]) -> tuple[Tensor, ...]:
        """Return the updated states of `prompt` and of `words`. `mask` covers their concatenation."""
        for term in TERMS:
            if term in given:
                offsets = _compute_span_offsets(given[term], words.shape[1])
                words = words + self.markers[term]((offsets + self.max_offset + 1) * (offsets.abs() <= self.max_offset))
        states = torch.cat([prompt, words], dim=1)
        rows = _flatten_and_pad(states)
        for layer in self.layers:
            rows = layer(rows, mask)
        return self.norm(rows[: mask.numel()]).view_as(states).split([prompt.shape[1], words.shape[1]], dim=1)


class GlobalPointer(nn.Module):
    """logit(i, j) = (R_i q_i) · (R_j k_j) / √d for i ≤ j, where R is the rotary position encoding."""

    def __init__(self, config: DasterConfig) -> None:
        super().__init__()
        self.head_size = config.pointer_size
        self.linear = nn.Linear(config.width, 2 * self.head_size)

    def forward(self, word_states: Tensor, word_mask: Tensor) -> Tensor:
        """Map `[num_queries, num_words, width]` to logits that are indexed by query, first word and last word."""
        positions = torch.arange(word_states.shape[1], device=word_states.device)
        exponents = torch.arange(0, self.head_size, 2, device=word_states.device, dtype=torch.float32) / self.head_size
        angles = positions[:, None, None] * 10000**-exponents
        cos, sin = angles.cos().to(word_states.dtype), angles.sin().to(word_states.dtype)
        x, y = self.linear(word_states).unflatten(-1, (2, -1)).chunk(2, dim=-1)
        query, key = torch.cat([x * cos - y * sin, x * sin + y * cos], dim=-1).unbind(2)
        logits = query @ key.mT / self.head_size**0.5
        return logits.masked_fill(~((positions[:, None] <= positions) & word_mask[:, None]), MASKED_LOGIT)


class StepHeads(nn.Module):
    """A GlobalPointer for each span step, and a linear classifier on the [MASK] state for each polarity step."""

    def __init__(self, config: DasterConfig, steps: list[Step]) -> None:
        super().__init__()
        self.dropout = nn.Dropout(config.dropout)
        self.heads = nn.ModuleDict()
        for step in steps:
            head = GlobalPointer(config) if step.target in TERMS else nn.Linear(config.width, len(POLARITIES))
            self.heads[str(step.number)] = head

    def forward(self, words: Tensor, word_mask: Tensor, mask_state: Tensor, step: Step) -> Tensor:
        head = self.heads[str(step.number)]
        with disable_autocast(words):
            return head(self.dropout(words), word_mask) if step.target in TERMS else head(self.dropout(mask_state))
