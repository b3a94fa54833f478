"""The benchmark readers on synthetic rows, and the row and tuple counts of the real files."""

import json
from itertools import pairwise

import pytest
from samples import example, triplets

from hf_absa import load_benchmark
from hf_absa.data.examples import validate_example
from hf_absa.data.formats import aste_lines, benchmark_files, token_tags
from hf_absa.data.unlabelled import load_texts

TEXT = "Hot fish soup , very tasty , but a=b\\c tea was weak"

# The row count and tuple count of each split.
COUNTS = {
    "aste-v1/14lap": [(920, 1265), (228, 337), (339, 490)],
    "aste-v1/14res": [(1300, 2145), (323, 524), (496, 862)],
    "aste-v1/15res": [(593, 923), (148, 238), (318, 455)],
    "aste-v1/16res": [(842, 1289), (210, 316), (320, 465)],
    "gts/14lap": [(899, 1452), (225, 383), (332, 547)],
    "gts/14res": [(1259, 2356), (315, 580), (493, 1008)],
    "gts/15res": [(603, 1038), (151, 239), (325, 493)],
    "gts/16res": [(863, 1421), (216, 348), (328, 525)],
    "aste-v2/14lap": [(906, 1460), (219, 346), (328, 543)],
    "aste-v2/14res": [(1266, 2338), (310, 577), (492, 994)],
    "aste-v2/15res": [(605, 1013), (148, 249), (322, 485)],
    "aste-v2/16res": [(857, 1394), (210, 339), (326, 514)],
    "dmaste/beauty": [(535, 2221), (77, 308), (154, 637)],
    "dmaste/book": [(159, 533), (325, 1068)],
    "dmaste/electronics": [(1395, 5292), (200, 706), (399, 1545)],
    "dmaste/fashion": [(851, 3241), (121, 522), (245, 948)],
    "dmaste/grocery": [(173, 681), (353, 1281)],
    "dmaste/home": [(1050, 3852), (152, 519), (301, 1087)],
    "memd/books": [(2092, 3184), (292, 424), (583, 899)],
    "memd/clothing": [(1674, 2445), (233, 335), (466, 636)],
    "memd/hotel": [(2481, 4210), (349, 602), (696, 1205)],
    "memd/laptop": [(2863, 4055), (405, 560), (818, 1075)],
    "memd/restaurant": [(3622, 6027), (510, 805), (1020, 1664)],
}
# The sentence count and aspect count of the training file and the test file.
TOWE_COUNTS = {
    "towe/14lap": [(1151, 1634), (343, 482)],
    "towe/14res": [(1625, 2643), (500, 864)],
    "towe/15res": [(754, 1076), (325, 436)],
    "towe/16res": [(1079, 1512), (328, 457)],
}


def tag_words(tags, separator="\\", text=TEXT):
    return " ".join(word + separator + tag for word, tag in zip(text.split(), tags, strict=True))


SOUP_TAGS = tag_words("OBIOOOOOOOOO"), tag_words("BOOOBIOOOOOO")
TEA_TAGS = tag_words("OOOOOOOOOBOO"), tag_words("OOOOOOOOOOOB")
TRIPLETS = [("fish soup", "Hot", "positive"), ("fish soup", "very tasty", "positive"), ("tea", "weak", "negative")]


def read_content(reader, tmp_path, content):
    (tmp_path / "file").write_bytes(content.encode())
    return list(reader(tmp_path / "file"))


def test_gts_pairs_aspect_with_each_opinion(tmp_path):
    entries = [
        {"target_tags": tags[0], "opinion_tags": tags[1], "sentiment": polarity}
        for tags, polarity in ((SOUP_TAGS, "positive"), (TEA_TAGS, "negative"))
    ]
    [(text, tuples)] = read_content(token_tags.read_gts, tmp_path, json.dumps([{"sentence": TEXT, "triples": entries}]))
    assert text == TEXT
    assert triplets(tuples) == TRIPLETS
    assert (tuples[0]["aspect_start"], tuples[0]["aspect_end"]) == (4, 13)


def test_aste_v1_pairs_tags_of_equal_length(tmp_path):
    aspects = tag_words(["O", "T-POS", "T-POS", *"OOOOOO", "TT-NEG", "O", "O"], "=")
    opinions = tag_words([*"SOOOSSOOOOO", "SS"], "=")
    [(text, tuples)] = read_content(aste_lines.read_benchmark, tmp_path, f"{TEXT}####{aspects}####{opinions}\r\n\r\n")
    assert text == TEXT
    assert triplets(tuples) == TRIPLETS


def test_towe_groups_lines_by_sentence_without_polarity(tmp_path):
    other_text = '" Soft bed'
    lines = [
        ("s_id", "sentence", "target_tags", "opinion_words_tags"),
        ("7", TEXT, *SOUP_TAGS),
        ("8", other_text, tag_words("OOB", text=other_text), tag_words("OBO", text=other_text)),
        ("7", TEXT, *TEA_TAGS),
    ]
    rows = read_content(token_tags.read_towe, tmp_path, "".join("\t".join(line) + "\n" for line in lines))
    assert [(text, [(item["aspect"], item["opinion"]) for item in tuples]) for text, tuples in rows] == [
        (TEXT, [triplet[:2] for triplet in TRIPLETS]),
        (other_text, [("bed", "Soft")]),
    ]
    assert not any("polarity" in item for _, tuples in rows for item in tuples)


def test_aste_v1_rejects_tag_count_mismatch(tmp_path):
    with pytest.raises(ValueError, match="1 tags for the 2 tokens"):
        read_content(aste_lines.read_benchmark, tmp_path, "Soft bed####bed=T-POS####Soft=S bed=O\n")


def test_dmaste_reads_token_ranges_and_implicit_aspects(tmp_path):
    text = "Fell to bits , sadly ."
    [(_, tuples)] = read_content(aste_lines.read_benchmark, tmp_path, f"{text}####[([-1], [0, 2], 'NEG')]####Home\n")
    assert tuples == example(text, (None, "Fell to bits", "negative"))["tuples"]


def test_memd_reads_categories_and_implicit_opinions(tmp_path):
    quad = {"aspect": {"from": 1, "to": 3}, "opinion": {"from": -1, "to": -1}, "category": "Room", "sentiment": "NEU"}
    content = json.dumps([{"raw_words": "A twin room .", "quadruples": [quad]}])
    [(_, [item])] = read_content(benchmark_files.read_memd, tmp_path, content)
    assert (triplets([item]), item["category"]) == ([("twin room", None, "neutral")], "Room")


def test_load_texts_reads_only_training_texts(shared_data):
    assert len(load_texts("subjqa/restaurants")) == 1338
    assert not any("ANSWERNOTFOUND" in text for text in load_texts("subjqa/electronics"))
    with pytest.raises(ValueError, match="no train split"):
        load_texts("dmaste/book")


@pytest.mark.parametrize("name", COUNTS)
def test_load_benchmark_has_expected_counts_and_exact_offsets(name, shared_data):
    data = load_benchmark(name)
    assert list(data) == ["train", "validation", "test"][-len(COUNTS[name]) :]
    splits = [[validate_example(row, "", name) for row in split.to_list()] for split in data.values()]
    assert [(len(rows), sum(len(row["tuples"]) for row in rows)) for rows in splits] == COUNTS[name]


@pytest.mark.parametrize(("subset", "count"), [("14res", 1008), ("14lap", 545), ("15res", 493), ("16res", 524)])
def test_gts_contains_duplicate_test_triplets(subset, count, shared_data):
    rows = load_benchmark(f"gts/{subset}")["test"]["tuples"]
    assert sum(len({tuple(item.items()) for item in row}) for row in rows) == count


def count_aspects(tuples):
    """Count the source lines: the tuples of one line share an aspect, and their opinions are in text order."""
    return 1 + sum(
        (previous["aspect_start"], previous["aspect_end"]) != (current["aspect_start"], current["aspect_end"])
        or previous["opinion_start"] >= current["opinion_start"]
        for previous, current in pairwise(tuples)
    )


@pytest.mark.parametrize("name", TOWE_COUNTS)
def test_towe_has_expected_counts_and_deterministic_validation_split(name, shared_data):
    data = load_benchmark(name)
    assert list(data) == ["train", "validation", "test"]
    train, validation, test = ([validate_example(row, "", name) for row in split.to_list()] for split in data.values())
    counts = [(len(rows), sum(count_aspects(row["tuples"]) for row in rows)) for rows in (train + validation, test)]
    assert counts == TOWE_COUNTS[name]
    assert len(validation) == round(0.2 * counts[0][0])
    assert not {row["text"] for row in train} & {row["text"] for row in validation}
    assert load_benchmark(name)["validation"].to_list() == validation
    assert "polarity" not in test[0]["tuples"][0]
