"""Assignment and discovery with the bundled encoders. In a sentence, <> marks the aspect and {} the opinion."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
from scripted import Scripted

from hf_absa.analysis import analyze_file
from hf_absa.analysis.report import ReportFile, load_report
from hf_absa.cli.main import main
from hf_absa.errors import InvalidValueError
from hf_absa.schema import GENERAL_TOPIC, Span, make_tuple
from hf_absa.topics import Review, Topic, TopicAssigner, discover_topics, read_topics
from hf_absa.topics.llm_naming import rename_topics
from hf_absa.topics.mentions import CONTEXT_LENGTH, extract_mentions

SENTENCES = {
    "delay": [
        "Our <flight> {left four hours late}.",
        "The <departure> {was delayed} twice.",
        "We {landed two hours behind schedule}.",
        "Another {long delay} at the gate.",
    ],
    "refund": [
        "I {never got my money back}.",
        "The <refund> {still has not arrived}.",
        "They {refused to reimburse} me.",
        "I am {still waiting for a refund}.",
    ],
    "staff": [
        "The <crew> were {rude}.",
        "The <staff> were {impolite}.",
        "One <attendant> {shouted at} my son.",
        "The <employees> are {unfriendly}.",
    ],
}
GENERAL_SENTENCES = ["{Terrible} <airline>.", "{Never again}."]


def parse_review(marked, language=None, polarity="negative"):
    text, offsets = "", {}
    for part in re.split("([<>{}])", marked):
        if part and part in "<>{}":
            offsets[part] = len(text)
        else:
            text += part
    aspect = Span(offsets["<"], offsets[">"]) if "<" in offsets else None
    item = make_tuple(text, aspect, Span(offsets["{"], offsets["}"]), polarity=polarity, score=0.9)
    return Review({"text": text}, [item], language)


def assign(topics, reviews):
    return [review.tuples[0]["topic"] for review in TopicAssigner(topics).assign_rows(reviews, lambda row: row)]


def make_reviews():
    return [parse_review(text) for texts in (*SENTENCES.values(), GENERAL_SENTENCES) for text in texts]


def test_assigner_matches_bare_names_and_abstains():
    reviews = [*make_reviews(), parse_review("The <wine selection> was {tiny}.")]
    expected = [name for name, texts in SENTENCES.items() for _ in texts]
    assert assign([Topic(name) for name in SENTENCES], reviews) == [*expected, None, None, None]


def test_assigner_separates_topics_that_share_a_noun():
    topics = [Topic("Seats", "Choosing a seat, legroom"), Topic("Catering", "Food and drinks")]
    reviews = [parse_review(f"The <{noun} selection> was {{poor}}.") for noun in ("seat", "wine")]
    assert assign(topics, reviews) == ["Seats", "Catering"]


def test_assigner_gives_general_verdicts_to_a_synonym():
    assert assign([Topic("delay"), Topic("Overall satisfaction")], make_reviews()[-1:]) == ["Overall satisfaction"]


def test_assigner_respects_topic_polarity():
    topics = [Topic("rude staff", polarity="negative"), Topic("kind staff", polarity="positive")]
    reviews = [parse_review("The <staff> were {okay}.", polarity=value) for value in ("neutral", "positive")]
    assert assign(topics, reviews) == ["rude staff", "kind staff"]


def test_assigner_matches_across_languages():
    reviews = [
        parse_review("Das <Personal> war sehr {unhöflich}.", "de"),
        parse_review("Le <remboursement> {n'est jamais arrivé}.", "fr"),
        parse_review("<航班>{延误了三个小时}。", "zh"),
    ]
    assert assign([Topic(name) for name in SENTENCES], reviews) == ["staff", "refund", "delay"]
    topics = [Topic("Verspätung", "Der Flug ist nicht pünktlich"), Topic("Personal", "Verhalten der Mitarbeiter")]
    assert assign(topics, [parse_review(SENTENCES[name][0], "en") for name in ("delay", "staff")]) == [
        "Verspätung",
        "Personal",
    ]


def test_discover_topics_is_deterministic_and_separates_general_verdicts():
    topics = discover_topics(make_reviews())
    assert topics == discover_topics(make_reviews())
    names = assign(topics, make_reviews())
    groups = [set(names[start : start + 4]) for start in (0, 4, 8)]
    assert sum(map(len, groups)) == len(set.union(*groups) - {None, GENERAL_TOPIC}) <= 4
    assert names[-2:] == [GENERAL_TOPIC] * 2


@pytest.mark.parametrize(("review_count", "topic_count"), [(0, 1), (1, 2), (500, 2)])
def test_discover_topics_accepts_few_distinct_reviews(review_count, topic_count):
    assert len(discover_topics([parse_review("The <crew> were {rude}.")] * review_count)) == topic_count


def test_discover_topics_avoids_profane_names():
    reviews = [parse_review("The <wifi> is {shit}.")] * 5 + [parse_review("The <wifi> {keeps dropping}.")]
    assert discover_topics(reviews)[0][:2] == ("wifi keeps dropping", "")


def test_extract_mentions_bounds_context():
    [mention] = extract_mentions(parse_review("word " * 5000 + "the <bed> was {hard} " + "word " * 5000))
    assert mention.phrase == "bed was hard" and len(mention.context) <= 2 * CONTEXT_LENGTH + len(mention.phrase)


def test_rename_topics_keeps_phrases_and_rejects_duplicates():
    topics = [Topic("a b", "c; d", "negative"), Topic("e f", "g; h", "negative"), Topic(GENERAL_TOPIC)]
    llm = Scripted(lambda prompt, *_: '"Late flights".\nBecause...')
    assert rename_topics(topics, llm) == [Topic("Late flights", "a b; c; d", "negative"), *topics[1:]]


@pytest.fixture
def run_analysis(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tuples = {review.texts["text"]: review.tuples for review in make_reviews()}
    pd.DataFrame({"text": [*tuples, ""]}).to_csv("in.csv", index=False)

    def run(output="out.jsonl", extra_keys=None, **options):
        def predict(texts):
            return [[item | (extra_keys or {}) for item in tuples.get(text, [])] for text in texts]

        notes = []
        summary = analyze_file("in.csv", output, lambda: predict, on_note=notes.append, progress=False, **options)
        return summary, notes

    return run


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet", "xlsx"])
def test_analyze_file_writes_topics_that_report_reads(run_analysis, suffix):
    _, notes = run_analysis(f"out.{suffix}", topics=[*SENTENCES, "parking"])
    assert "Topics that match no review: 'parking'." in notes
    top = load_report(f"out.{suffix}").top("negative")
    assert dict(zip(top["group"], top["reviews"], strict=True)) == dict.fromkeys(SENTENCES, 4)


def test_analyze_file_discovers_topics_that_reproduce_output(run_analysis):
    summary, _ = run_analysis(report=ReportFile("page.html"))
    run_analysis("again.jsonl", topics="page.topics.csv")
    assert summary.report.grouping == "topic"
    assert Path("out.jsonl").read_bytes() == Path("again.jsonl").read_bytes()


def test_analyze_file_preserves_edited_topics_file(run_analysis):
    Path("page.topics.csv").write_text("topic\nmine\n")
    for _ in range(2):
        run_analysis(report=ReportFile("page.html"), overwrite=True)
    assert read_topics("page.topics.csv") == [Topic("mine")]
    assert sorted(path.name for path in Path().glob("*.topics*")) == ["page.topics-2.csv", "page.topics.csv"]


def test_analyze_file_prefers_categories_and_groups_to_discovery(run_analysis):
    summary, _ = run_analysis(extra_keys={"category": "service"}, report=ReportFile("a.html"))
    assert summary.report.grouping == "category"
    Path("b.groups.csv").write_text("aspect,group\ncrew,People\n")
    summary, _ = run_analysis("b.jsonl", report=ReportFile("b.html"))
    assert summary.report.grouping == "aspect"


def test_analyze_file_validates_topics_before_loading_model(tmp_path):
    with pytest.raises(InvalidValueError, match="no such file"):
        analyze_file("in.csv", tmp_path / "out.jsonl", pytest.fail, topics=tmp_path / "absent.csv")


def test_report_assigns_topics_to_saved_output_and_data_frame(run_analysis, capsys):
    run_analysis()
    Path("topics.txt").write_text("delay\nrefund\nstaff\nparking\n")
    assert main(["report", "out.jsonl", "--topics", "topics.txt"]) == 0
    output = capsys.readouterr()
    assert re.search(r"refund +4", output.out) and "'parking'" in output.err
    frame = pd.DataFrame(map(json.loads, Path("out.jsonl").read_text().splitlines()))
    assert set(load_report(frame, topics=list(SENTENCES)).top("negative")["group"]) == set(SENTENCES)
    assert "topic" not in frame["tuples"][0][0]
