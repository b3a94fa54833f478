"""The sentence cache, the output formats and highlighting preserve offsets on arbitrary text."""

import html
import json
import re

import pytest
import stand_in
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_absa.analysis import analyze_file, highlight, sentence_cache
from hf_absa.analysis.sentence_cache import SentenceCache
from hf_absa.io.saved_output import SavedOutput
from hf_absa.report.files import load_report
from hf_absa.schema import TERMS, Span, make_tuple
from hf_absa.text.markup import strip_markup
from hf_absa.text.sentences import replace_surrogates

FRAGMENTS = [
    *(" is ", " is ", "App is bad", "It is good", "Bad", ". ", "!", "\n", "\r\n", '"', "(", ")", "'", "=", ","),
    *("<br />", "<b>", "&amp;", "&nbsp;", "_x000D_"),
    *("😍", "👍🏽", "e\u0301", "很", "İ", "\u202e", "\ufeff", "\0", "\ud800"),
]
TEXT_STRATEGY = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=4), max_size=30).map("".join)


def make_settings(max_examples):
    return settings(derandomize=True, deadline=None, database=None, max_examples=max_examples)


@make_settings(200)
@given(st.lists(TEXT_STRATEGY, max_size=4))
def test_sentence_cache_matches_uncached_predictions(texts):
    cached_predict = SentenceCache(stand_in.predict)
    concatenations = [f"{first} {second}" for first in texts for second in texts]
    assert cached_predict(texts) == stand_in.predict(texts)
    assert cached_predict(concatenations) == stand_in.predict(concatenations)


def test_sentence_cache_evicts_least_recently_used(monkeypatch):
    monkeypatch.setattr(sentence_cache, "MAX_CACHE_BYTES", 800)
    calls = []
    cached_predict = SentenceCache(lambda texts: calls.append(texts) or [[] for _ in texts])
    for texts in (["Aa. Bb.", "Bb."], ["Aa. Cc."], ["Aa.", "Cc."], ["Bb."]):
        cached_predict(texts)
    assert calls == [["Aa.", "Bb."], ["Cc."], ["Bb."]]


@pytest.mark.parametrize("capacity", [1, 1000])
def test_sentence_cache_handles_call_larger_than_capacity(monkeypatch, capacity):
    monkeypatch.setattr(sentence_cache, "MAX_CACHE_BYTES", capacity)
    cached_predict = SentenceCache(stand_in.predict)
    for texts in (["Tea is good."], ["Tea is good. App is bad.", "Fit is weak. Tea is good."]):
        assert cached_predict(texts) == stand_in.predict(texts)


@pytest.mark.parametrize("suffix", ["jsonl", "parquet", "csv", "xlsx"])
@make_settings(12)
@given(texts=st.lists(TEXT_STRATEGY, min_size=8, max_size=20))
def test_output_formats_round_trip_texts_and_offsets(tmp_path_factory, suffix, texts):
    directory = tmp_path_factory.mktemp("offsets")
    texts = [json.loads(json.dumps(text)) for text in texts]  # Combines surrogate pairs.
    (directory / "in.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    output = directory / f"out.{suffix}"
    analyze_file(directory / "in.jsonl", output, lambda: stand_in.predict, text_column="text", progress=False)

    to_stored_text = str if suffix == "jsonl" else replace_surrogates
    actual = {}
    for row in SavedOutput(output, "text"):
        assert (row.columns["text"] or "") == to_stored_text(texts[row.number - 1])
        actual.setdefault(row.number, []).extend(row.tuples)
    expected = [
        [item | {term: item[term] and to_stored_text(item[term]) for term in TERMS} for item in tuples]
        for tuples in stand_in.predict(texts)
    ]
    assert list(actual.values()) == expected
    report = load_report(output, text_column="text")
    assert report.coverage["rows"].sum() == len(texts)
    assert all(quote.quote in replace_surrogates(texts[quote.row - 1]) for quote in report.quotes.itertuples())
    assert report.to_html().partition("</main>")[0].count("<blockquote>") <= len(report.quotes)


@make_settings(200)
@given(st.text(st.characters(exclude_characters="<&"), min_size=1, max_size=30), st.data())
def test_highlight_marks_exact_union_of_spans(text, data):
    boundaries = st.lists(st.integers(0, len(text)), min_size=2, max_size=2, unique=True)
    spans = boundaries.map(lambda pair: Span(*sorted(pair)))
    pairs = data.draw(st.lists(st.tuples(spans | st.none(), spans), max_size=3))
    page = highlight(text, [make_tuple(text, *pair, polarity="positive") for pair in pairs])._repr_html_()
    marked_indices = sorted({index for pair in pairs for span in pair if span for index in range(*span)})
    displayed_text = replace_surrogates(text)
    assert html.unescape(re.sub("<[^>]*>", "", page)) == displayed_text
    assert html.unescape("".join(re.findall("<mark[^>]*>([^<]*)</mark>", page))) == "".join(
        displayed_text[index] for index in marked_indices
    )


def test_highlight_escapes_text_and_accepts_lists():
    texts = ["<script>x</script> Fish &amp; <b>chips</b> is bad", "Fine"]
    page = highlight(texts, stand_in.predict(texts))
    assert set(re.findall(r"<(\w+)", page)) == {"p", "mark"}
    assert html.unescape(re.sub("<[^>]*>", "", page)) == strip_markup(texts[0]) + "Fine"
    assert re.findall('title="([^"]*)"[^>]*>([^<]*)', page) == [
        ("aspect: negative", "chips"),
        ("opinion: negative", "bad"),
    ]
    with pytest.raises(ValueError, match="not at its offsets"):
        highlight(texts[1], stand_in.predict(texts)[0])
