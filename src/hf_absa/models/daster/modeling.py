"""The DASTER model: two prompted decoding directions over words that attend to a memory of triplets, in rounds."""

import os
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers import initialization as init
from transformers.utils import ModelOutput

from hf_absa.base.modeling import AbsaModel
from hf_absa.errors import InvalidValueError
from hf_absa.models.daster import layers
from hf_absa.models.daster.configuration import DasterConfig
from hf_absa.models.daster.decoding import resolve_conflicts, run_rounds
from hf_absa.models.daster.losses import compute_loss
from hf_absa.models.daster.prior import Prior
from hf_absa.models.daster.processing import DasterProcessor
from hf_absa.models.daster.query_scorer import PROMPT_TOKEN_NAMES, QueryScorer, SentenceBatch, TokenIds
from hf_absa.models.daster.steps import NUM_STEPS, Triplet, build_directions, decode_triplets, encode_triplets


@dataclass
class DasterOutput(ModelOutput):
    """The `loss` if labels are given. Otherwise, the predicted `triplets` and their `scores`.

    `triplets` is `[num_triplets, 6]`: sentence index, aspect start and end, opinion start and end (in words), and
    polarity index or -1. `memories` has one such tensor per round. `attentions` has one
    `[batch_size, num_heads, num_tokens, num_tokens]` tensor per encoder layer.
    """

    loss: Tensor | None = None
    triplets: Tensor | None = None
    scores: Tensor | None = None
    memories: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None


class DasterModel(AbsaModel):
    """Decodes triplets aspect-first and opinion-first, and feeds their intersection to the next round's memory."""

    config_class = DasterConfig
    processor_class = DasterProcessor
    config: DasterConfig
    encoder: PreTrainedModel

    def __init__(self, config: DasterConfig, encoder: nn.Module | None = None) -> None:
        super().__init__(config, encoder)
        hidden_size = config.encoder_config.hidden_size
        input_size = self.encoder.get_input_embeddings().embedding_dim
        num_prompt_ids = layers.FIRST_VIRTUAL_TOKEN_ID - 1 + NUM_STEPS * 2 * config.num_virtual_tokens
        is_pooled = config.prompt_fusion == "pooled"
        # With zero initialisation, the tags do not change the pretrained encoder's output before training.
        self.pos_embeddings = layers.OptionalEmbedding(len(layers.POS_TAGS), input_size, 0) if config.use_pos else None
        self.prompt_embeddings = None if is_pooled else layers.OptionalEmbedding(num_prompt_ids, input_size, 0.02)
        self.narrowing = nn.Sequential()
        if config.width != hidden_size:
            self.narrowing.extend([nn.Linear(hidden_size, config.width), nn.LayerNorm(config.width)])
        self.memory_attention = layers.MemoryAttention(config)
        self.pooled_prompts = layers.PooledPrompts(config) if is_pooled else None
        self.fusion_layers = None if config.prompt_fusion == "joint" else layers.FusionLayers(config)
        self.step_heads = layers.StepHeads(config, list(chain.from_iterable(build_directions(config))))
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, layers.OptionalEmbedding):
            init.normal_(module.weight, std=module.std)
        else:
            super()._init_weights(module)

    @classmethod
    def from_encoder(cls, name: str | os.PathLike[str], revision: str | None = None, **settings: Any) -> Self:
        """Create the model, and set `config.llm` to the language model's public name, which has no local path."""
        model = super().from_encoder(name, revision, **settings)
        if model.config.use_llm_prior:
            model.config.llm = Prior(model.config, settings.get("llm")).llm.name
        return model

    def get_token_encoder(self) -> nn.Module:
        if not isinstance(self.encoder, PreTrainedModel):  # An exported encoder includes the embeddings.
            return self.encoder
        return layers.PackedEncoder(self.encoder, self.pos_embeddings, self.prompt_embeddings)

    def encode(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """Return the states `[batch_size, num_tokens, config.width]` of packed ids."""
        states = self.compute_token_states(input_ids, attention_mask)
        with layers.disable_autocast(states):
            return self.narrowing(states.to(self.memory_attention.null.weight.dtype))

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        boundaries: Tensor,
        prompt_tokens: Tensor,
        pos_ids: Tensor | None = None,
        prior: Tensor | None = None,
        labels: Tensor | None = None,
        output_attentions: bool | None = None,
    ) -> DasterOutput:
        """Predict triplets, or compute the loss if `labels` is given.

        Args:
            boundaries: `[batch_size, num_words + 1]`: each word's start and the last word's end, padded with -1.
            prompt_tokens: One row of token ids for each of `PROMPT_TOKEN_NAMES`, padded with -1.
            pos_ids: `[batch_size, num_tokens]`. Required if `config.use_pos` is set.
            prior, labels: The language model's triplets and the gold triplets, in the format of `DasterOutput`.
        """
        batch = self.unpad_batch(input_ids, attention_mask, boundaries, prompt_tokens, pos_ids)
        prior_triplets = set(decode_triplets(prior if self.config.use_llm_prior else None))
        output_attentions = self.config.output_attentions if output_attentions is None else output_attentions
        attentions = self.compute_attentions(input_ids, attention_mask, pos_ids) if output_attentions else None
        loss = triplets = scores = None
        if labels is not None:
            # The memories are computed before the labels are read, so no random number depends on the labels.
            memories = self._sample_training_memories(batch, prior_triplets)
            loss = compute_loss(QueryScorer(self, batch), memories, set(decode_triplets(labels)))
        else:
            with torch.no_grad():
                scorer = QueryScorer(self, batch)
                # A first step's prompt is the same for all sentences, and is encoded in one call with them.
                scorer.prefetch_states((), {steps[0]: [Triplet(0)] for steps in build_directions(self.config)})
                predictions, (*memories, _) = run_rounds(scorer, prior_triplets, self.config.num_rounds)
            selected = sorted(resolve_conflicts(predictions, self.config.allow_overlaps))
            triplets = encode_triplets(selected, self.device)
            scores = torch.tensor([predictions[triplet] for triplet in selected], dtype=torch.float64)
        memory_tensors = tuple(encode_triplets(sorted(memory), self.device) for memory in memories)
        return DasterOutput(loss, triplets, scores, memory_tensors, attentions)

    def _pack_pos_ids(self, input_ids: Tensor, pos_ids: Tensor | None) -> Tensor:
        if not self.config.use_pos:
            return input_ids
        if pos_ids is None:
            raise InvalidValueError("`pos_ids` is required, because the model has `use_pos=True`.")
        return layers.pack_ids(self.config.encoder_config.vocab_size, input_ids, pos_ids)

    def unpad_batch(
        self, input_ids: Tensor, attention_mask: Tensor, boundaries: Tensor, prompt_tokens: Tensor, pos_ids: Any = None
    ) -> SentenceBatch:
        """Convert the padded arguments of `forward` to tuples of ids."""
        packed_ids = self._pack_pos_ids(input_ids, pos_ids)
        token_rows, packed_rows = (_unpad_rows(ids.where(attention_mask > 0, -1)) for ids in (input_ids, packed_ids))
        prompt_rows = dict(zip(PROMPT_TOKEN_NAMES, _unpad_rows(prompt_tokens), strict=True))
        return SentenceBatch(token_rows, packed_rows, _unpad_rows(boundaries), prompt_rows)

    def compute_attentions(self, input_ids: Tensor, attention_mask: Tensor, pos_ids: Tensor | None) -> Any:
        """Return each encoder layer's attention weights, which only the eager implementation computes."""
        encoder, packed_ids = self.get_token_encoder(), self._pack_pos_ids(input_ids, pos_ids)
        implementation = self.encoder.config._attn_implementation  # There is no public getter.
        self.encoder.set_attn_implementation("eager")
        try:
            return encoder(packed_ids, attention_mask=attention_mask, output_attentions=True).attentions
        finally:
            self.encoder.set_attn_implementation(implementation)

    def _sample_training_memories(self, batch: SentenceBatch, prior: set[Triplet]) -> list[set[Triplet]]:
        """Decode in evaluation mode to get each round's memory, then apply `memory_dropout`."""
        was_training = self.training
        try:
            with torch.no_grad():
                scorer = QueryScorer(self.eval(), batch)
                _, memories = run_rounds(scorer, prior, self.config.num_rounds - 1, confident_only=True)
        finally:
            self.train(was_training)
            # Autocast would otherwise reuse the weights that it cast without gradients.
            torch.clear_autocast_cache()
        rate = self.config.memory_dropout if self.training else 0
        return [prior, *({entry for entry in sorted(memory) if torch.rand(()) >= rate} for memory in memories[1:])]


def _unpad_rows(rows: Tensor) -> list[TokenIds]:
    return [tuple(value for value in row if value >= 0) for row in rows.tolist()]
