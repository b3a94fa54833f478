"""Word splitting. Raw text and the benchmarks' pre-tokenised text yield the same words after normalisation."""

import html
import unicodedata

import regex

from hf_absa.schema import Span
from hf_absa.text.markup import ENTITY, LETTER, mask_markup
from hf_absa.text.sentences import replace_surrogates

_APOSTROPHE = r"(?:['’`´]|&(?:\#0?39|\#x27|\#8217|apos|rsquo);)"
# The benchmarks tokenise "don't" as "do n't", "don 't" or "don ' t". All four forms yield "do" and "n't".
_NEGATION = rf"[nN][ ]?{_APOSTROPHE}[ ]?[tT]\b"
_CLITIC = rf"{_APOSTROPHE}[ ]?(?i:s|m|d|re|ve|ll)\b"
_WORD = regex.compile(
    rf"""
    [A-Za-z]++(?=[ ][^'’`´&]|[,.!?]|\Z)    # fast path for ASCII words
    | {_NEGATION} | {_CLITIC}
    | (?:(?!{_NEGATION}){LETTER})++
      (?:(?:-|(?<=\d)[.,:](?=\d)|(?!{_CLITIC})['’])(?:(?!{_NEGATION}){LETTER})++)*+   # check-in, 3.50, o'clock
    | {ENTITY}
    | `` | ''
    | [^\s\p{{Cc}}\p{{Cf}}][\p{{M}}\p{{Emoji_Modifier}}]*+
    """,
    regex.VERBOSE | regex.VERSION1,
)
_ANY_CLITIC = regex.compile(rf"{_NEGATION}|{_CLITIC}", regex.VERSION1)
_ASCII_QUOTES = str.maketrans({"’": "'", "‘": "'", "´": "'", "`": "'", "“": '"', "”": '"', " ": None})


def split_words(text: str, sentence: Span) -> list[tuple[int, int]]:
    """Return the character spans of the words and punctuation. In an unspaced script, each character is a word."""
    start, end = sentence
    return [(start + match.start(), start + match.end()) for match in _WORD.finditer(mask_markup(text[start:end]))]


def normalize_whitespace(text: str) -> str:
    """Collapse each whitespace run to one space, and replace lone surrogates."""
    return " ".join(replace_surrogates(text).split())


def normalize_word(word: str) -> str:
    """Return the model input form of `word`: NFC, with ASCII quotes, decoded HTML entities and no inner space."""
    normalized = unicodedata.normalize("NFC", replace_surrogates(html.unescape(word))).translate(_ASCII_QUOTES)
    return '"' if normalized == "''" else normalized or word


def is_clitic(word: str) -> bool:
    """Return whether `word` is a contraction suffix such as "n't" or "'s"."""
    return _ANY_CLITIC.fullmatch(word) is not None
