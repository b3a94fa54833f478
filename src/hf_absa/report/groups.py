"""Group the surface forms of each aspect, by rules and by the overrides in a groups file."""

import re
from collections import Counter
from collections.abc import Mapping
from csv import QUOTE_NONNUMERIC
from pathlib import Path

import pandas as pd

from hf_absa.errors import InputError
from hf_absa.files import write_atomically
from hf_absa.io.cells import escape_formula, unescape_formula
from hf_absa.io.columns import MissingColumnError, find_columns, format_choices, normalize_name
from hf_absa.io.tables import open_table
from hf_absa.report.labels import IGNORED, NO_ASPECT
from hf_absa.report.summary import normalize_term

_PRONOUNS = frozenset({"it", "its", "it's", "this", "that", "they", "them", "these", "those", "one"})
_DETERMINERS = re.compile(r"^(?:(?:the|this|that|these|those|an?|my|our|your|their|its|all) )+")
# "Battery life" and "quality of the sound" are about the battery and the sound.
_ATTRIBUTES = "life|quality|levels?|range"
_ATTRIBUTE = re.compile(rf" (?:{_ATTRIBUTES})$|^(?:{_ATTRIBUTES}) of (?:the )?")
#: Synonyms that apply in every domain.
_SYNONYMS = {
    **dict.fromkeys(("application", "applications"), "app"),
    **dict.fromkeys(("ui", "user interface"), "interface"),
    **dict.fromkeys(("cost", "pricing"), "price"),
    **dict.fromkeys(("ambience", "ambiance"), "atmosphere"),
    "customer service": "service",
    "behaviour": "behavior",
    "flavour": "flavor",
}


def group_aspects(counts: Mapping[str, int], overrides: Mapping[str, str]) -> dict[str, str]:
    """Map each normalised aspect to its group. `overrides` applies to an aspect, or else to its automatic group.

    >>> group_aspects({"battery": 3, "batteries": 2, "battery life": 9, "app": 2}, {"battery": "Power"})
    {'battery': 'Power', 'batteries': 'Power', 'battery life': 'Power', 'app': 'app'}
    """
    vocabulary = {word for aspect in counts for word in aspect.split()}
    keys = {aspect: _compute_key(aspect, vocabulary) for aspect in counts}
    key_counts: Counter[str] = Counter()
    for aspect, key in keys.items():
        key_counts[key] += counts[aspect]
    roots = {aspect: _find_root(key, key_counts) for aspect, key in keys.items()}

    # A group is named after its most frequent aspect, preferring those from which no rule removed a word.
    is_shortened = {aspect: aspect.count(" ") > key.count(" ") or key != roots[aspect] for aspect, key in keys.items()}
    names: dict[str, str] = {}
    for aspect in sorted(counts, key=lambda aspect: (is_shortened[aspect], -counts[aspect], aspect)):
        names.setdefault(roots[aspect], aspect)
    groups = {aspect: NO_ASPECT if not aspect or root in _PRONOUNS else names[root] for aspect, root in roots.items()}

    # Group names are case-insensitive, and keep their first surface form in `overrides`.
    surface_forms = {normalize_name(group): group for group in reversed([NO_ASPECT, IGNORED, *overrides.values()])}
    groups = {aspect: overrides.get(aspect) or overrides.get(group, group) for aspect, group in groups.items()}
    return {aspect: surface_forms.get(normalize_name(group), group) for aspect, group in groups.items()}


def _compute_key(aspect: str, vocabulary: set[str]) -> str:
    stripped = _ATTRIBUTE.sub("", _DETERMINERS.sub("", aspect))
    # "set up" and "set-up" become "setup" if that is in `vocabulary`.
    if (joined := re.sub("[ -]", "", stripped)) in vocabulary:
        stripped = joined
    singular = " ".join(_SYNONYMS.get(word := _singularize(part, vocabulary), word) for part in stripped.split())
    return _SYNONYMS.get(singular, singular)


def _singularize(word: str, vocabulary: set[str]) -> str:
    """Return the singular if it is in `vocabulary`. That needs no dictionary, and leaves "lens" unchanged."""
    rules = ((r"(?<=\w[^s'])s$", ""), ("ies$", "y"), ("(?:(?<=[sxo])|(?<=[cs]h))es$", ""))
    candidates = () if word in _PRONOUNS else (re.sub(suffix, replacement, word) for suffix, replacement in rules)
    return next((singular for singular in candidates if singular != word and singular in vocabulary), word)


def _find_root(key: str, key_counts: Counter[str]) -> str:
    """Return the head noun if it is at least as frequent as `key`, so that "chicken burger" maps to "burger"."""
    head = re.split(" (?:of|for|with|on|in|to) ", key)[0].rpartition(" ")[2]
    return head if key_counts[head] >= key_counts[key] else key


def read_groups(path: Path) -> dict[str, str]:
    """Read the group of each normalised aspect from the columns `aspect` and `group`. Skip rows without a group."""
    try:
        table = open_table(path, "aspect", has_single_header=True)
        names = table.names
    except MissingColumnError as error:
        names = list(error.names)
    columns = find_columns(names, "group")
    if len(columns) != 1 or not find_columns(names, "aspect"):
        raise InputError(path, f"a groups file needs the columns 'aspect' and 'group', not {format_choices(names)}.")
    groups: dict[str, str] = {}
    for row in table:
        aspect = normalize_term(unescape_formula(row.text))
        group = unescape_formula(str(row.columns.get(columns[0]) or "")).strip()
        if aspect and group and normalize_name(groups.setdefault(aspect, group)) != normalize_name(group):
            raise table.make_error(f"{aspect!r} is in two groups, {groups[aspect]!r} and {group!r}.", row.line)
    return groups


def write_groups(path: Path, groups: pd.DataFrame) -> None:
    escaped = groups.assign(aspect=groups["aspect"].map(escape_formula), group=groups["group"].map(escape_formula))
    with write_atomically(path) as temp_path:
        escaped.to_csv(temp_path, index=False, encoding="utf-8-sig", quoting=QUOTE_NONNUMERIC, lineterminator="\r\n")
