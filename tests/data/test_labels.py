"""`read_labels` on each format, and its validation issues."""

import json

import openpyxl
import pytest
from samples import example, write_examples

from hf_absa import read_labels
from hf_absa.errors import LabelError

LABELLED_TEXT, NEGATIVE_TEXT = "😀 The soup was cold, the bread warm.", "We left at six."
EXPECTED = [example(LABELLED_TEXT, ("soup", "cold", "negative"), ("bread", "warm", "positive")), example(NEGATIVE_TEXT)]
TABLE = [
    ["text", "aspect", "opinion", "polarity"],
    [LABELLED_TEXT, "soup", "cold", "NEG"],
    [NEGATIVE_TEXT, "", "", ""],
    [LABELLED_TEXT, "Bread", "warm", "Pos"],
]


@pytest.fixture
def read_content(tmp_path):
    def write_and_read(name, content, **options):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
        return read_labels(tmp_path / name, **options)

    return write_and_read


def drop_ids(examples):
    return [(row["text"], row["tuples"]) for row in examples]


def assert_expected_labels(labels):
    assert (drop_ids(labels.splits["train"]), labels.task, labels.problems) == (drop_ids(EXPECTED), "aste", [])


def format_csv(rows, separator=","):
    return "".join(separator.join(f'"{cell}"' for cell in row) + "\r\n" for row in rows)


@pytest.mark.parametrize(
    "content",
    [
        format_csv(TABLE),
        "\ufeffMy labels\n\n"
        + format_csv([["Review", "Aspect Term", " OPINION", "Sentiment"], *TABLE[1:], [""] * 4], ";"),
        format_csv([*TABLE[:3], [f" {LABELLED_TEXT} ", " bread ", "warm", "positive"]]),
    ],
)
def test_read_labels_reads_csv(read_content, content):
    assert_expected_labels(read_content("a.csv", content))


def test_read_labels_reads_workbook_and_json_lines(tmp_path):
    workbook = openpyxl.Workbook()
    for row in TABLE:
        workbook.active.append(row)
    workbook.save(tmp_path / "a.xlsx")
    assert_expected_labels(read_labels(tmp_path / "a.xlsx"))
    assert_expected_labels(read_labels(write_examples(tmp_path / "a.jsonl", EXPECTED)))


@pytest.mark.parametrize(
    ("name", "content", "task", "elements"),
    [
        ("a.txt", "Cold soup ####[([1], [0], 'NEG')]####Food\n", "aste", ("soup", "Cold", None)),
        ("a.txt", "Cold soup####Cold=O soup=T-NEG####Cold=S soup=O\n", "aste", ("soup", "Cold", None)),
        ("a.txt", "Cold #### soup####[['soup', 'food', 'Neg', 'cold']]\n", "asqp", ("soup", "Cold", "food")),
        (
            "a.txt",
            "Cold soup####[['soup', 'food', 'negative', 'NULL'], ['NULL', 'a', 'NEG', 'Cold']]",
            "acos",
            ("soup", None, "food"),
        ),
        ("a.txt", "Cold soup####[('NULL', 'food', 'negative')]\n", "tasd", (None, None, "food")),
        ("a.csv", "text,aspect,polarity\nCold soup,soup,neg\n", "aesc", ("soup", None, None)),
        ("a.csv", "text,span,label,ordinal\nsoup? Cold Soup,soup,negative,1\n", "aesc", ("Soup", None, None)),
        ("a.csv", "text,aspect,polarity,category\n汤很凉,汤,NEG,食物\n", "tasd", ("汤", None, "食物")),
        (
            "a.csv",
            "text,aspect,opinion,polarity\nSoup isn’t hot,soup,isn't hot,NEG\n",
            "aste",
            ("Soup", "isn’t hot", None),
        ),
        ("a.jsonl", '{"text": "Cold soup", "label": [[5, 9, "negative"]]}', "aesc", ("soup", None, None)),
        (
            "a.xml",
            '<sentences><sentence><text>Cold soup</text><aspectTerms><aspectTerm term="soup" polarity="negative" '
            'from="5" to="9"/></aspectTerms></sentence></sentences>',
            "aesc",
            ("soup", None, None),
        ),
        (
            "a.xml",
            '<Reviews><Review><sentence><text>Cold</text><Opinions><Opinion target="NULL" category="FOOD" '
            'polarity="negative" from="0" to="0"/></Opinions></sentence></Review></Reviews>',
            "tasd",
            (None, None, "FOOD"),
        ),
    ],
)
def test_read_labels_infers_task_from_elements(read_content, name, content, task, elements):
    labels = read_content(name, content)
    item = labels.splits["train"][0]["tuples"][0]
    assert (labels.task, labels.problems, item["polarity"]) == (task, [], "negative")
    assert tuple(map(item.get, ("aspect", "opinion", "category"))) == elements


INVALID_CSV = """text,aspect,opinion,polarity,aspect_start,split
The screens are dim,screen,dim,NEG,,
The screens are dim,screens,dim,NEG,,
Good tea,coffee,Good,POS,,
Good cake,cake,Good,POS,2,
Good jam,jam,Good,1,,
,jam,Good,POS,,
Good bun,bun,Good,,,
Tea for two and hot tea,tea,hot,POS,,
We had pie. It was hot.,pie,hot,POS,,
Good pie,pie,Good,POS,5,train
good pie!,pie,good,POS,,Test
Odd pie,pie,Odd,conflict,,
"""


def test_read_labels_lists_every_issue_by_row(read_content):
    with pytest.raises(LabelError) as raised:
        read_content("a.csv", INVALID_CSV)
    expected = {
        2: "'screen' is not in the text",
        4: "'coffee' is not in the text",
        5: "invalid offsets",
        6: "unknown polarity '1'",
        7: "labels but no text",
        8: "no polarity",
        9: "occurs 2 times, and the one at character 20",
        10: "crosses sentences",
        11: "in two splits",
        13: "conflict",
    }
    issues = raised.value.problems
    assert [int(issue.location.rpartition(" ")[2]) for issue in issues] == list(expected)
    assert all(fragment in issue.message for issue, fragment in zip(issues, expected.values(), strict=True))
    assert [issue.is_error for issue in issues] == [True] * 6 + [False] * 4

    filtered = read_content("a.csv", INVALID_CSV, skip_errors=True)
    assert filtered.problems == issues
    assert [row["text"][:8] for row in filtered.splits["train"]] == ["Tea for ", "We had p", "Good pie", "Odd pie"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,stars\nGood,5\n", "need the columns 'aspect' and 'polarity'"),
        (
            "a.csv",
            "text,aspect,polarity,category\nGood tea,tea,POS,a\nBad tea,tea,NEG,\n",
            "line 3: a tuple has no category",
        ),
        ("a.txt", "Good####[]\nBad tea####[([7], [0], 'NEG')]\n", "line 2: invalid offsets"),
        ("a.txt", "Good####[]\nBad####[print(1)]\n", "line 2: cannot parse"),
        ("a.xml", "<sentences>", "not valid XML"),
        ("a.json", "[1]", "item 1: not an object"),
        ("a.pdf", "Tea", "ends in one of"),
        ("a.jsonl", '{"text": "Tea", "label": [[0, 3, "ORG"]]}', "unknown label"),
        ("a.jsonl", '{"text": "😀 好茶啊", "label": [[3, 4, "POS"]]}', "may mean '茶' or '好'"),
    ],
)
def test_read_labels_rejects_malformed_file(read_content, name, content, message):
    with pytest.raises(ValueError, match=message):
        read_content(name, content)


def test_read_labels_unifies_categories_across_split_files(tmp_path):
    (tmp_path / "train.csv").write_text("text,aspect,polarity,category\nGood tea,tea,POS,Hot drinks\n")
    (tmp_path / "Dev.txt").write_text("Bad tea####[('tea', 'hot  DRINKS', 'NEG')]\n")
    splits = read_labels(tmp_path).splits
    assert set(splits) == {"train", "validation"}
    assert len({rows[0]["tuples"][0]["category"] for rows in splits.values()}) == 1


@pytest.mark.parametrize(
    ("values", "expected_kinds", "warning_count"),
    [
        (("review", "ticket", "review"), [None, None], 0),
        (("request", "praise", "request"), [None, None], 1),
        ((" Request", "", ""), ["request", None], 0),
    ],
    ids=["unrelated", "partly valid", "valid"],
)
def test_read_labels_ignores_kind_column_with_unknown_value(read_content, values, expected_kinds, warning_count):
    content = "text,aspect,opinion,polarity,kind\nAdd tabs,tabs,Add,neg,{}\nNice tea,tea,Nice,pos,{}\nWe left,,,,{}\n"
    labels = read_content("a.csv", content.format(*values))
    assert len(labels.splits["train"]) == 3
    assert [item.get("kind") for row in labels.splits["train"] for item in row["tuples"]] == expected_kinds
    assert len(labels.problems) == warning_count


@pytest.mark.parametrize("kind", ["review", 3, {"source": "shop"}])
def test_read_labels_ignores_unknown_kind_in_nested_tuples(read_content, kind):
    rows = [row | {"tuples": [item | {"kind": kind} for item in row["tuples"]]} for row in EXPECTED]
    assert_expected_labels(read_content("a.jsonl", "\n".join(map(json.dumps, rows))))


def test_read_labels_prefers_text_to_comments_column(read_content):
    rows = [[*TABLE[0], "Comments"], *([*row, "checked"] for row in TABLE[1:])]
    assert_expected_labels(read_content("a.csv", format_csv(rows)))
