"""Language detection that abstains on short or ambiguous text."""

import tempfile
import unicodedata
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import regex
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from hf_absa.files import explain_write_errors
from hf_absa.text.markup import strip_markup

#: Longer input is truncated to this many characters, which bounds the detection time.
MAX_DETECTION_LENGTH = 1000
#: For Latin script: the lowest posterior probability of a language, and its lowest likelihood ratio to English.
_MIN_PROBABILITY = 0.4
_MIN_RATIO_TO_ENGLISH = 15

# The classifier's prior is almost uniform, so it often assigns short texts to rare languages.
_FREQUENT_LANGUAGES = frozenset(regex.findall(r"\w+", "ar de en es fr hi id it ja ko nl pl pt ru sv th tr vi zh"))
_RARE_LANGUAGE_PRIOR = 0.1
# Character n-grams carry little evidence in texts such as "so I did", which consist of these words.
_ENGLISH_WORDS = frozenset(
    regex.findall(
        r"\w+",
        """a am and app are at bad be best but bye can care comment did do dont for good got gud had has have hi i im is
        it like love luv me more my nice no not of ok on one or so thank thanks the this to too u up ur use very was we
        well with you""",
    )
)
# Frequent review words that English does not use. They apply if the classifier abstains, as on "Super appli".
_MARKER_WORDS = {
    word: language
    for language, words in {
        "de": "kein keine leider nicht schlecht schlechte schlechter sehr teuer",
        "es": "buena muy pésima pésimo servicio",
        "fr": "appli bonne c'est fonctionne génial géniale j'adore mauvais mauvaise nul nulle pratique trop très",
        "it": "molto ottima ottimo servizio",
        "nl": "goed niet slecht slechte",
        "pt": "muito não péssima péssimo ruim ótima ótimo",
    }.items()
    for word in words.split()
}
_IDENTIFIER = regex.compile(r"(?<!\S)[@#]\w+|(?:https?://|www\.)[!-~]+|(?<![\w.-])[\w.-]+(?:@|\.com\b)[!-~]*", regex.A)
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*(?:'\p{L}+)*")
_LATIN = regex.compile(r"[\p{Latin}\p{Common}\p{Inherited}]+")
_HAN = regex.compile(r"\p{Han}")


def detect_language(text: str) -> str | None:
    """Return the ISO 639-1 code of the language of `text`, or `None` if the text is too short or ambiguous.

    Only the first `MAX_DETECTION_LENGTH` characters are classified, without markup, URLs, handles and emoji.

    >>> [detect_language(text) for text in ("Der Akku ist zu schwach.", "The battery is too weak.", "gud app")]
    ['de', 'en', None]
    """
    prefix = unicodedata.normalize("NFKC", strip_markup(text.lstrip()[:MAX_DETECTION_LENGTH]))
    words = _WORD.findall(_IDENTIFIER.sub(" ", prefix).lower().replace("’", "'"))
    normalized = " ".join(words)
    non_latin = " ".join(_LATIN.sub(" ", normalized).split())
    # Lengths are in UTF-8 bytes, so that a Chinese character outweighs a letter of a Latin brand name.
    if 2 * len(non_latin.encode()) > len(normalized.encode()):
        is_emoticon = len(set(non_latin) - {" "}) < 2 and not _HAN.search(non_latin)
        return None if is_emoticon else _classify(non_latin)[0]
    if len(words) < 2:
        return _match_marker_words(words)
    language, probability, english_probability = _classify(normalized)
    if language == "en" and probability >= _MIN_PROBABILITY:
        return language
    if 2 * sum(word in _ENGLISH_WORDS for word in words) > len(words):
        return None
    is_confident = probability >= max(_MIN_PROBABILITY, _MIN_RATIO_TO_ENGLISH * english_probability)
    return language if is_confident else _match_marker_words(words)


@cache
def load_identifier() -> LanguageIdentifier:
    """Load the classifier from the files of `py3langid`, restricted to the languages with an ISO 639-1 code."""
    advice = "Language detection decompresses its model there. Free some disk space, or set TMPDIR."
    with explain_write_errors(Path(tempfile.gettempdir()), advice):
        identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages([label for label in identifier.labels if len(label) == 2])
    # That selection leaves the weights in column-major order, but scoring gathers their rows.
    identifier.nb_ptc = identifier.nb_ptc.copy(order="C")
    return identifier


def _classify(text: str) -> tuple[str, float, float]:
    """Return the most probable language, its posterior probability, and that of English."""
    scores = {
        language: probability * (1 if language in _FREQUENT_LANGUAGES else _RARE_LANGUAGE_PRIOR)
        for language, probability in load_identifier().rank(text)
    }
    language, total = max(scores, key=scores.__getitem__), sum(scores.values())
    return language, scores[language] / total, scores["en"] / total


def _match_marker_words(words: list[str]) -> str | None:
    """Return the language of the first of `words` that is in `_MARKER_WORDS`, or `None`."""
    return next((_MARKER_WORDS[word] for word in words if word in _MARKER_WORDS), None)


def format_language_counts(counts: Mapping[str, int]) -> str:
    """Format row counts by language code, the most frequent first.

    >>> format_language_counts({"fr": 2, "de": 1200})
    'de 1,200, fr 2'
    """
    ranked = sorted(counts.items(), key=lambda entry: (-entry[1], entry[0]))
    return ", ".join(f"{language} {row_count:,}" for language, row_count in ranked)
