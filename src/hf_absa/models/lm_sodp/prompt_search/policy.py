"""The policy: a frozen GPT-2 with a trainable MLP before its frozen head."""

from itertools import batched

import torch
from torch import nn
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerBase

from hf_absa.errors import InvalidValueError
from hf_absa.models.lm_sodp.configuration import LmSodpConfig

_INITIAL_GAIN = 1e-4  # Makes the initial token distribution almost uniform.


class Policy:
    """Generates `num_prompts` prompts of `config.prompt_length` tokens as one sequence, from the end-of-text token.

    Attributes:
        model: The language model. Only `mlp` is trained.
        banned_ids: The tokens that are never sampled.
    """

    def __init__(self, config: LmSodpConfig, t5_tokenizer: PreTrainedTokenizerBase, num_prompts: int = 1) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(config.policy_lm)
        self.model = AutoModelForCausalLM.from_pretrained(config.policy_lm, dtype=torch.float32, use_safetensors=True)
        if self.model.config.model_type != "gpt2":
            raise InvalidValueError(f"`policy_lm` must be a GPT-2, not a {self.model.config.model_type}.")
        self.model.requires_grad_(False)
        width = self.model.config.hidden_size
        layers = nn.Linear(width, config.policy_size), nn.Linear(config.policy_size, width)
        self.mlp = nn.Sequential(layers[0], nn.ReLU(), layers[1])
        for layer in layers:
            nn.init.xavier_uniform_(layer.weight, gain=_INITIAL_GAIN)
            nn.init.constant_(layer.bias, -_INITIAL_GAIN)
        # The MLP is part of the backbone, because TRL's loss bypasses the model's `forward`.
        self.model.transformer.ln_f = nn.Sequential(self.model.transformer.ln_f, self.mlp)
        self._prompt_length, self.sequence_length = config.prompt_length, num_prompts * config.prompt_length
        self._allowed_ids = _find_allowed_tokens(self.tokenizer, t5_tokenizer)
        self.banned_ids = sorted(set(range(self.model.config.vocab_size)) - set(self._allowed_ids))

    def decode_prompts(self, token_ids: list[int]) -> tuple[str, ...]:
        """Split a sequence into its prompts, as text, because the other models have different tokenizers."""
        return tuple(self.tokenizer.decode(list(ids)).strip() for ids in batched(token_ids, self._prompt_length))

    @torch.no_grad()
    def generate_greedy_prompts(self) -> tuple[str, ...]:
        input_ids = torch.tensor([[self.tokenizer.eos_token_id]], device=self.model.device)
        for _ in range(self.sequence_length):
            logits = self.model(input_ids, attention_mask=torch.ones_like(input_ids), logits_to_keep=1).logits[0, -1]
            logits[self.banned_ids] = -torch.inf
            input_ids = torch.cat([input_ids, logits.argmax().view(1, 1)], 1)
        return self.decode_prompts(input_ids[0, 1:].tolist())

    def sample_uniform_prompts(self, count: int, seed: int) -> list[tuple[str, ...]]:
        generator = torch.Generator().manual_seed(seed)
        indices = torch.randint(len(self._allowed_ids), (count, self.sequence_length), generator=generator)
        return list(map(self.decode_prompts, torch.tensor(self._allowed_ids)[indices].tolist()))


def _find_allowed_tokens(tokenizer: PreTrainedTokenizerBase, t5_tokenizer: PreTrainedTokenizerBase) -> list[int]:
    """Return the ids of `tokenizer` that T5 can represent, and that cannot be mistaken for part of a marker."""
    texts = tokenizer.batch_decode([[token] for token in range(len(tokenizer))])
    encodings = t5_tokenizer(texts, add_special_tokens=False)["input_ids"]
    special_ids, t5_special_ids = set(tokenizer.all_special_ids), set(t5_tokenizer.all_special_ids)
    return [
        token
        for token, (text, t5_ids) in enumerate(zip(texts, encodings, strict=True))
        if token not in special_ids and t5_ids and t5_special_ids.isdisjoint(t5_ids)
        if text.strip() and text.isprintable() and set("[]\ufffd").isdisjoint(text)
    ]
