"""Term search. The differences between its two functions are intentional."""

import pytest

from hf_absa.errors import InvalidValueError
from hf_absa.text.term_search import find_phrase, find_term


def test_find_phrase_orders_by_offset_or_exact_case():
    text = "Hot  TEA, steam, hot tea"
    assert find_phrase(text, "hot tea") == [(0, 8), (17, 24)]
    assert find_phrase(text, "hot tea", exact_case_first=True) == [(17, 24), (0, 8)]


@pytest.mark.parametrize(("term", "expected"), [("tea", (1, 4)), ("checkin", (6, 14)), ("chek in", (6, 14))])
def test_find_term_accepts_matches_that_find_phrase_rejects(term, expected):
    text = "steam check in"
    assert find_term(text, term) == [expected]
    assert find_phrase(text, term) == []


def test_find_term_rejects_dissimilar_term():
    with pytest.raises(InvalidValueError, match="'coffee' is not in"):
        find_term("hot tea", "coffee")
