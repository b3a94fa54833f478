"""Topics files as people save them."""

import pandas as pd
import pytest

from hf_absa.errors import InputError
from hf_absa.topics import Topic, read_topics, write_topics
from hf_absa.topics.definitions import MAX_TOPIC_COUNT

EXPECTED = [Topic("Delays", "Late flights, missed connections"), Topic("Gepäck")]


@pytest.mark.parametrize(
    ("name", "content", "encoding"),
    [
        ("a.csv", 'topic,description\nDelays,"Late flights, missed connections"\nGepäck,\n', "utf-8"),
        ("a.csv", "Topic;DESCRIPTION\r\n\r\nDelays ;Late flights, missed connections\r\n;\r\nGepäck;\r\n", "utf-8-sig"),
        ("a.txt", "description\ttopic\nLate flights, missed connections\tDelays\n\tGepäck\n", "utf-16"),
        ("a.csv", 'Our list\ntopic,description\nDelays,"Late flights, missed connections"\nGepäck,\n', "utf-8"),
    ],
)
def test_read_topics_accepts_table_variants(tmp_path, name, content, encoding):
    (tmp_path / name).write_text(content, encoding=encoding, newline="")
    assert read_topics(tmp_path / name) == EXPECTED


@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
@pytest.mark.parametrize("header", ["", "Topic\n"])
def test_read_topics_accepts_one_name_per_line(tmp_path, name, header):
    (tmp_path / name).write_text(f"{header}delay\n\nrefund\nfood, drinks\ndelay\n")
    assert [topic.name for topic in read_topics(tmp_path / name)] == ["delay", "refund", "food, drinks"]


@pytest.mark.parametrize("has_header", [True, False])
def test_read_topics_accepts_workbook(tmp_path, has_header):
    pd.DataFrame({"topic": ["delay", "refund"]}).to_excel(tmp_path / "a.xlsx", index=False, header=has_header)
    if has_header:
        assert read_topics(tmp_path / "a.xlsx") == [Topic("delay"), Topic("refund")]
    else:
        with pytest.raises(InputError, match="needs a column 'topic'"):
            read_topics(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("topic,description\n", "expected 1 to"),
        ("name,description\nlate,Delays\n", "needs a column 'topic'"),
        ("topic,description\nlate,Delays\nLate,Queues\n", "defined twice"),
        ("topic,description\nlate,Delays\n,Queues\n", "has no name"),
        ("topic,polarity\nlate,bad\n", "negative, positive or empty"),
        ("topic\n" + "".join(f"t{index}\n" for index in range(MAX_TOPIC_COUNT + 1)), "found 1,001"),
    ],
    ids=lambda value: value[:30],
)
def test_read_topics_rejects_invalid_file(tmp_path, content, message):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        read_topics(tmp_path / "a.csv")


def test_write_topics_round_trips_and_escapes_formulas(tmp_path):
    topics = [Topic("=1+1", '@home; "quoted"', "negative"), Topic("10/10", "", "positive"), Topic("遅い")]
    write_topics(tmp_path / "a.csv", topics)
    assert read_topics(tmp_path / "a.csv") == topics
    assert '"\'=1+1","\'@home' in (tmp_path / "a.csv").read_text(encoding="utf-8")
