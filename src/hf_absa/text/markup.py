"""HTML formatting tags and entities in exported reviews. Any other content in angle brackets is treated as text."""

import html

import regex

_BLOCK_TAGS = "br|p|div|li|ul|ol|hr|h[1-6]|blockquote"
_INLINE_TAGS = "a|b|i|u|em|strong|span|font|small|sub|sup"
_ATTRIBUTE = r"""\s++[\w-]++=(?:"[^"<>]*+"|'[^'<>]*+'|[^\s<>&]++)"""
_MARKUP = regex.compile(
    rf"""
    (?:<|&lt;)/?(?:(?P<block>{_BLOCK_TAGS})|{_INLINE_TAGS})(?:{_ATTRIBUTE})*+[ ]?/?(?:>|&gt;)
    | &(?:nbsp|\#160|\#xa0);
    """,
    regex.VERBOSE | regex.IGNORECASE,
)
ENTITY = r"&(?:[a-zA-Z]{2,8}|\#\d{1,6}|\#x[0-9a-fA-F]{1,5});"
_ENTITY = regex.compile(ENTITY)
#: The scripts that do not separate words with spaces.
UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_ACCENT_ENTITY = r"&[a-zA-Z](?:acute|grave|circ|uml|tilde|cedil|ring|slash);"
#: A letter or digit of any other script, as a character or an entity. It requires `regex.VERSION1`.
LETTER = rf"(?:[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED_SCRIPTS}]]|{_ACCENT_ENTITY})"


def mask_markup(text: str) -> str:
    r"""Replace tags and no-break space entities with whitespace of the same length, which preserves offsets.

    >>> mask_markup("<b>Good</b><br>Bad")
    '   Good    \n\n  Bad'
    """
    if "<" not in text and "&" not in text:
        return text
    return _MARKUP.sub(lambda match: ("\n\n" if match["block"] else "").ljust(len(match[0])), text)


def strip_markup(text: str) -> str:
    """Remove tags and decode entities, which does not preserve offsets.

    >>> strip_markup("<i>Fish</i> &amp; chips<br />")
    'Fish & chips '
    """
    untagged = _MARKUP.sub(lambda match: " " if match["block"] or not match[0].endswith((">", "gt;")) else "", text)
    return _ENTITY.sub(lambda match: html.unescape(match[0]), untagged)
