"""Tokenise prompts so that no text in them becomes a control token."""

import re

from transformers import PreTrainedTokenizerBase

from hf_absa.errors import InvalidValueError

_PLACEHOLDER = "HFABSAPROMPTGOESHERE"
# Some tokenizers do not flag their role and reasoning markers as special tokens.
_MARKER_PATTERN = re.compile(r"<.+>|\[.+\]")


class PromptEncoder:
    """Encodes a prompt as the user message of the chat template, or as plain text if `chat` is false.

    The full text is tokenised at once, so an ordinary prompt gets the ids that the model was trained on. Control
    tokens from the prompt are then split into text tokens. `split_special_tokens` is not equivalent: it also splits
    the template's tokens, and a SentencePiece vocabulary such as T5's still matches `</s>` with it.
    """

    def __init__(self, tokenizer: PreTrainedTokenizerBase, chat: bool) -> None:
        if not tokenizer.is_fast:
            raise InvalidValueError(f"{type(tokenizer).__name__} has no offsets. Use a model with a fast tokenizer.")
        self.tokenizer, self.chat = tokenizer, chat
        self.control_ids = set(tokenizer.all_special_ids) | {
            token_id
            for token_id, token in tokenizer.added_tokens_decoder.items()
            if token.special or _MARKER_PATTERN.fullmatch(token.content)
        }
        self.prefix = self.suffix = ""
        if chat:
            # Templates without a reasoning mode ignore `enable_thinking`.
            options = {"tokenize": False, "add_generation_prompt": True, "enable_thinking": False}
            text = tokenizer.apply_chat_template([{"role": "user", "content": _PLACEHOLDER}], **options)
            if text.count(_PLACEHOLDER) != 1:
                raise InvalidValueError("The model's chat template must include the user message exactly once.")
            self.prefix, self.suffix = text.split(_PLACEHOLDER)

    def __call__(self, prompt: str) -> list[int]:
        text = self.prefix + prompt + self.suffix
        encoding = self.tokenizer(text, add_special_tokens=not self.chat, return_offsets_mapping=True, verbose=False)
        prompt_start, prompt_end = len(self.prefix), len(self.prefix) + len(prompt)
        input_ids: list[int] = []
        for token_id, (start, end) in zip(encoding["input_ids"], encoding["offset_mapping"], strict=True):
            source = text[max(start, prompt_start) : min(end, prompt_end)]
            input_ids += self._encode_halves(source) if self._is_control_token(token_id, source) else [token_id]
        return input_ids

    def _is_control_token(self, token_id: int, source: str) -> bool:
        if token_id == self.tokenizer.unk_token_id:  # This id also encodes out-of-vocabulary characters.
            return self.tokenizer.unk_token in source
        # A token of the template may include whitespace at the start or end of the prompt.
        return token_id in self.control_ids and bool(source.strip())

    def _encode_halves(self, text: str) -> list[int]:
        """Encode the two halves of `text` separately, and recursively until no control token remains."""
        if len(text) == 1:
            raise InvalidValueError(f"A prompt contains {text!r}, which this model can only encode as a control token.")
        input_ids: list[int] = []
        for half in (text[: len(text) // 2], text[len(text) // 2 :]):
            ids = self.tokenizer(half, add_special_tokens=False)["input_ids"]
            input_ids += self._encode_halves(half) if any(self._is_control_token(item, half) for item in ids) else ids
        return input_ids
