"""Encoding of words as the encoder's subword tokens."""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, chain, groupby, pairwise
from typing import Any, NamedTuple

import regex

from hf_absa.schema import Span
from hf_absa.text.markup import UNSPACED_SCRIPTS
from hf_absa.text.sentences import replace_surrogates
from hf_absa.text.words import normalize_word, split_words

#: A longer word, such as a URL, is truncated to its leading tokens and its last token. Its offsets are unchanged.
MAX_TOKENS_PER_WORD = 16

# U+30FC lengthens a Japanese vowel, but belongs to no script.
_UNSPACED_CHARACTER = regex.compile(rf"[{UNSPACED_SCRIPTS}\u30fc]")
_EMOJI = regex.compile(r"(?![©®™])\p{Extended_Pictographic}")
_ELISION = regex.compile(r"(?i)(?:[cdjlmnst]|qu|dell|nell|all|un)['’](?=[aeiouyhàâéèêîôœ])")
_SPACE_MARKER = "▁"


class EncodedWords(NamedTuple):
    """Token ids with special tokens, and each word's start index in them, followed by the last word's end index."""

    input_ids: list[int]
    boundaries: list[int]


class StandaloneTokenizer(NamedTuple):
    """The attributes of a `transformers` tokenizer that `SubwordEncoder` reads."""

    backend_tokenizer: Any
    unk_token_id: int | None


class SubwordEncoder:
    """Encodes each word separately, so that the ids are independent of whitespace and can be cached per word.

    With `natural_tokens`, an emoji is encoded as its Unicode name. A SentencePiece vocabulary then also splits an
    unspaced script into one word per token instead of per character, and splits off an elided article ("l'eau").
    """

    def __init__(self, tokenizer: Any, natural_tokens: bool = False) -> None:
        self.tokenizer = tokenizer
        self.natural_tokens = natural_tokens
        self.encode_word = lru_cache(maxsize=2**16)(self._encode_word)
        # The `tokenizers.Tokenizer` encodes a word several times faster than the `transformers` object around it.
        self._backend: Any = getattr(tokenizer, "backend_tokenizer", None)
        if self._backend is None:
            sample = tokenizer("a", return_special_tokens_mask=True)
            ids, is_special = sample["input_ids"], sample["special_tokens_mask"]
        else:
            sample = self._encode_text("a", add_special_tokens=True)
            ids, is_special = sample.ids, sample.special_tokens_mask
        self.prefix: list[int] = ids[: is_special.index(0)]
        self.suffix: list[int] = ids[len(is_special) - is_special[::-1].index(0) :]
        self._unknown_ids = [tokenizer.unk_token_id or 0]
        self._joins_characters = (
            natural_tokens and self._backend is not None and self._encode_text(" a").tokens[0].startswith(_SPACE_MARKER)
        )

    def _encode_text(self, text: str, add_special_tokens: bool = False) -> Any:
        # `transformers` leaves the padding and truncation of its last call enabled.
        if self._backend.padding or self._backend.truncation:
            self._backend.no_padding()
            self._backend.no_truncation()
        return self._backend.encode(text, add_special_tokens=add_special_tokens)

    def _encode_word(self, word: str) -> list[int]:
        surface_form = normalize_word(word)
        if self.natural_tokens and _EMOJI.match(surface_form):
            surface_form = unicodedata.name(surface_form[0], surface_form).lower()
        elif self._joins_characters and _has_no_preceding_space(surface_form):
            token_id = self._backend.token_to_id(unicodedata.normalize("NFKC", surface_form))
            if isinstance(token_id, int) and [token_id] != self._unknown_ids:
                return [token_id]
        # Byte-level vocabularies mark the start of a word by the space before it; other vocabularies ignore it.
        if self._backend is None:
            ids = self.tokenizer.encode(" " + surface_form, add_special_tokens=False, verbose=False)
        else:
            ids = self._encode_text(" " + surface_form).ids
        return ids[:-1][: MAX_TOKENS_PER_WORD - 1] + ids[-1:] or self._unknown_ids

    def split_words(self, text: str, sentence: Span) -> list[tuple[int, int]]:
        """Return the character spans of the words of `sentence`, after applying `natural_tokens`."""
        offsets = split_words(text, sentence)
        if not self._joins_characters:
            return offsets
        words: list[tuple[int, int]] = []
        for is_unspaced, group in groupby(offsets, lambda word: bool(_UNSPACED_CHARACTER.match(text, word[0]))):
            run = list(group)
            words += self._join_characters(text, run) if is_unspaced else _split_elisions(text, run)
        return words

    def _join_characters(self, text: str, characters: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
        """Join the adjacent `characters` that the tokenizer encodes as one token."""
        start = characters[0][0]
        run = replace_surrogates(text[start : characters[-1][1]])
        encoding = self._encode_text(run)
        tokens = zip(encoding.tokens, encoding.offsets, strict=True)
        token_ends = {start + end for token, (_, end) in tokens if token != _SPACE_MARKER}
        for (_, end), (next_start, _) in pairwise(characters):
            # Many Chinese tokens attach the particle 的 to a noun, which an aspect must not include.
            if end in token_ends or end != next_start or text[start:end] == "的":
                yield start, end
                start = next_start
        yield start, characters[-1][1]

    def count_tokens(self, word: str) -> int:
        return len(self.encode_word(word))

    def encode(self, words: Sequence[str]) -> EncodedWords:
        word_tokens = list(map(self.encode_word, words))
        input_ids = [*self.prefix, *chain.from_iterable(word_tokens), *self.suffix]
        return EncodedWords(input_ids, list(accumulate(map(len, word_tokens), initial=len(self.prefix))))


def _has_no_preceding_space(word: str) -> bool:
    is_punctuation = len(word) == 1 and unicodedata.category(word).startswith("P")
    return is_punctuation or _UNSPACED_CHARACTER.match(word) is not None


def _split_elisions(text: str, words: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    for start, end in words:
        if elision := _ELISION.match(text, start, end):
            yield elision.span()
            start = elision.end()
        yield start, end
