"""Detect text that is unsuitable for a quote: profanity, and signatures or contact details."""

import re

_PROFANITY = re.compile(
    r"""
    f+u+c+k|\bf[*#@$.-]+(?:c?k|ing)|\bf(?:ck|uk|uq|kn|king)|\bwt[fh]\b|\bstfu\b|\bffs\b|\baf\b|\blmf?ao\b
    |(?<!sma)sh[i1!*]+t(?!ake)|\bcrap|\b(?:god)?damn|\bhell\b|\bpiss|\bsuck(?:s|ed|er)?\b|\bpoop?\b|\bturd
    |\b(?:dumb|jack|half-?)?a(?:ss|rse)(?:e[sd]|holes?)?\b|b[i*]tch|\bbastard|\bcunt|\bdick(?:s|head)?\b|\bcocks?\b
    |\bpussy|\btits\b|\bwank|\btwat|\bbollocks|\bslut|\bwhore|\bretard(?:s|ed)\b|\bnigg|\bfag|\bporn
    |\b\w+\*{2,}|🖕|💩
    |schei(?:ss|ß)|\barschloch|\bverarsch|\bkacke|\bmerd(?:e|a|ique)\b|\bputain|\bconnard|\bmierda|\bjoder|\bput[ao]s?\b
    |\bporra\b|\bcaralho|\bbosta\b|\bcazz|\bstronz|\bklote|\bkut\b|\bchutiy|\b(?:madar|behen)chod|\bbangsat|\bkontol
    |\bбля|\bху[йеёя]|пизд|\bговн|\bдерьм|\bсук[аи]\b|他妈|傻逼|狗屎|クソ|씨발
    """,
    re.IGNORECASE | re.VERBOSE,
)
_NAME = r"\s*[A-ZÀ-Þ][\w.]*(?: [A-ZÀ-Þ][\w.]*){0,2}"
_SIGNATURE = re.compile(
    rf"""
    @\w|https?://|www\.|\d(?:[ ().-]{{0,2}}\d){{7}}
    |(?i:\b(?:regards|sincerely|yours\ truly|sent\ from\ my|my\ name\ is|follow\ me|cordialement|saludos|grüßen?)\b)
    |(?i:\bmy\ (?:user\ ?name|id|handle)\b\s*(?:is|:|-))
    |(?:(?<!\w)[-–—~]|(?i:\b(?:thanks|thank\ you|cheers),)|\b[Bb]y\b){_NAME.replace(" ", "[ ]")}\W*$
    """,
    re.VERBOSE,
)


def has_profanity(text: str) -> bool:
    """Return whether `text` contains a listed swear word or a masked one.

    >>> [has_profanity(text) for text in ("What a sh*tty app", "A classic shiitake cocktail")]
    [True, False]
    """
    return bool(_PROFANITY.search(text))


def has_signature(text: str) -> bool:
    """Return whether `text` contains a sign-off, a handle, an address or a telephone number.

    >>> [has_signature(text) for text in ("Too slow - Ann Lee", "Too slow - and dear")]
    [True, False]
    """
    return bool(_SIGNATURE.search(text))
