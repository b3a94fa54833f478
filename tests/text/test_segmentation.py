"""Sentences, words, windows and subword tokens."""

import pytest
import sentencex
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoTokenizer

from hf_absa.schema import Span
from hf_absa.text.segments import split_segments
from hf_absa.text.sentences import split_sentences
from hf_absa.text.tokenization import MAX_TOKENS_PER_WORD, SubwordEncoder
from hf_absa.text.words import normalize_word

FRAGMENTS = ["good", "Bad", " ", ". ", "\n", "\r\n", "n't", "’", "-", "3.5", "😍", "e\u0301", "很", "\ud800", "\0", "!"]
TEXTS = st.text() | st.lists(st.sampled_from(FRAGMENTS) | st.characters(), max_size=60).map("".join)


def split_test_segments(text, limit=1000):
    return split_segments(text, lambda word: 1, limit)


def split_normalized_words(text):
    return [normalize_word(word) for segment in split_test_segments(text) for word in segment.words]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("  Nice view.  Bad bed.\n", ["Nice view.", "Bad bed."]),
        ("Nice view.Bad bed!!I left", ["Nice view.", "Bad bed!!", "I left"]),
        ("Food was OK. Service was slow.", ["Food was OK.", "Service was slow."]),
        ("Pros\r\n- view\nCons\n\nbed", ["Pros", "- view", "Cons", "bed"]),
        ("The battery\r\nis great", ["The battery\r\nis great"]),
        ("old desks\r\nfree lunch\nno parking", ["old desks", "free lunch", "no parking"]),
        ("The bed was\nsoft,\nwide", ["The bed was\nsoft,\nwide"]),
        (f"{'long ' * 9}\nline", [f"{'long ' * 9}\nline"]),
        ("nice view<br /><BR>bad bed", ["nice view", "bad bed"]),
        ("<p>Nice view.&nbsp;Bad bed</p><li>a &lt;br /&gt;b", ["Nice view.", "Bad bed", "a", "b"]),
        ("Dr. Lee paid $3.50 on shop.com today.", ["Dr. Lee paid $3.50 on shop.com today."]),
        (" \n\t", []),
    ],
)
def test_split_sentences_finds_boundaries(text, expected):
    assert [text[start:end] for start, end in split_sentences(text)] == expected


@pytest.mark.parametrize(
    "text",
    [
        "I don't think it's a \"good\" check-in, café.",
        "I don’t think it’s a “good” check-in, cafe\u0301.",
        "I do n't think it 's a `` good '' check-in , café .",
        "I don 't think it ' s a \" good \" check-in , café .",
        "I\u00a0don&#39;t\tthink  it&#39;s a &#34;good&quot; check-in, caf\u00e9.",
        'I <b>don&rsquo;t</b>&nbsp;think it&#x27;s a <a href="x.html">&ldquo;good&rdquo;</a> check-in, caf&eacute;.',
    ],
)
def test_split_words_matches_for_raw_and_tokenized_text(text):
    assert " ".join(split_normalized_words(text)) == "I do n't think it 's a \" good \" check-in , café ."


def test_split_words_keeps_angle_brackets_outside_formatting_tags():
    assert " ".join(split_normalized_words("<a lot> <3 <script>")) == "< a lot > < 3 < script >"


def test_split_words_handles_numbers_emoji_and_unspaced_scripts():
    assert split_normalized_words("1,000 at 3.50👍🏽o'clock很好") == [
        "1,000",
        "at",
        "3.50",
        "👍🏽",
        "o'clock",
        "很",
        "好",
    ]


@pytest.mark.parametrize(("text", "expected"), [("It isn't good", "isn't good"), ("It is n't good", "n't good")])
def test_segment_character_span_includes_clitic_host(text, expected):
    (segment,) = split_test_segments(text)
    assert text[slice(*segment.get_character_span(Span(2, 4)))] == expected


def test_segment_converts_character_span_to_word_span():
    _, segment = split_test_segments("Hello there. A slow check-in.")
    assert segment.get_word_span(Span(15, 25)) == Span(1, 3)
    assert segment.get_word_span(Span(0, 5)) is None


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(TEXTS, st.integers(2, 12))
def test_split_segments_assigns_each_letter_to_one_owner(text, limit):
    owned_indices = []
    for segment in split_test_segments(text, limit):
        assert 0 < len(segment.words) <= limit
        assert segment.words == tuple(text[start:end] for start, end in segment.offsets)
        owned_indices += [index for offsets in segment.offsets[slice(*segment.owned)] for index in range(*offsets)]
    assert owned_indices == sorted(set(owned_indices))
    assert {index for index, character in enumerate(text) if character.isalnum()} <= set(owned_indices)


@pytest.mark.parametrize("distance", [0, 7, 40])
def test_segment_ownership_is_unique_for_pair_within_half_window(distance):
    text = " ".join(["word"] * 400)
    segments = split_test_segments(text, 96)
    for first in range(400 - distance):
        spans = [Span(5 * word, 5 * word + 4) for word in (first, first + distance)]
        word_spans = [(segment, list(map(segment.get_word_span, spans))) for segment in segments]
        assert sum(all(words) and segment.is_owner(*words) for segment, words in word_spans) == 1


@pytest.mark.parametrize(
    "unit", ["a", "a-", "a ", ".", "\n", " ", "'", "n ", "<br", "\u0301", "\n ", "&a", "<a b=c ", '<a b="']
)
def test_split_segments_respects_limit_on_repetitive_text(unit):
    text = unit * (100_000 // len(unit)) + " end"
    segments = split_test_segments(text, 96)
    assert max(len(segment.words) for segment in segments) <= 96
    assert segments[-1].words[-1] == "end"


def test_subword_encoder_returns_ids_and_word_boundaries(tiny_encoder):
    tokenizer = AutoTokenizer.from_pretrained(tiny_encoder)
    encoder = SubwordEncoder(tokenizer)
    ids, boundaries = encoder.encode(["Sharp", "ox", "\ufffd"])
    assert tokenizer.convert_ids_to_tokens(ids) == ["[CLS]", "sharp", "o", "##x", "[UNK]", "[SEP]"]
    assert boundaries == [1, 2, 4, 5]
    assert encoder.count_tokens("z" * 90) == MAX_TOKENS_PER_WORD


def test_subword_encoder_encodes_special_token_strings_as_text(tiny_encoder):
    tokenizer = AutoTokenizer.from_pretrained(tiny_encoder)
    (segment,) = split_test_segments("a [SEP] [PAD] [MASK] b")
    assert not set(SubwordEncoder(tokenizer).encode(segment.words).input_ids[1:-1]) & set(tokenizer.all_special_ids)


@pytest.mark.parametrize("sentence", ["好。", "「好。」", "Mr. Lee said 'Go. Now' twice. ", "word " * 2000 + "ends. "])
def test_split_sentences_passes_bounded_windows_to_sentencex(sentence, monkeypatch):
    """sentencex takes quadratic time on such text, so linear time needs a bound on each input and on their sum."""
    get_boundaries, lengths = sentencex.get_sentence_boundaries, []

    def record_length(language, text):
        lengths.append(len(text))
        return get_boundaries(language, text)

    text = sentence.capitalize() * (30_000 // len(sentence))
    expected = [item["text"].strip() for item in get_boundaries("en", text)]
    monkeypatch.setattr(sentencex, "get_sentence_boundaries", record_length)
    assert [text[start:end] for start, end in split_sentences(text)] == expected
    assert max(lengths) <= 4096 and sum(lengths) < 3 * len(text)
