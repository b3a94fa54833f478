"""Splits by text hash, and the removal of held-out sentences."""

from samples import EXAMPLES, example

from hf_absa import load_benchmark
from hf_absa.data.decontamination import HeldOutSentences
from hf_absa.data.splits import split_by_text_hash

ROWS = [example(f"Room {number} is fine.", ("Room", "fine", "positive")) for number in range(50)]


def test_split_by_text_hash_has_requested_size_and_groups_duplicates():
    splits = split_by_text_hash(ROWS, 0.2)
    assert (len(splits["train"]), len(splits["validation"])) == (40, 10)
    assert split_by_text_hash(ROWS, tuple_count=10) == splits
    assert split_by_text_hash(ROWS * 2, tuple_count=19)["validation"] == splits["validation"] * 2


def test_split_by_text_hash_is_consistent_across_datasets():
    expected = split_by_text_hash(ROWS, 0.3, across_datasets=True)["validation"]
    variants = [row | {"text": row["text"].upper().rstrip(".")} for row in ROWS[:20]]
    actual = split_by_text_hash(ROWS[:20] + variants, 0.3, across_datasets=True)["validation"]
    assert actual and [row["id"] for row in actual] == [row["id"] for row in ROWS[:20] if row in expected]


def test_remove_from_removes_15res_test_from_16res(shared_data):
    held_out = HeldOutSentences(load_benchmark("aste-v2/15res")["test"]["text"])
    data = load_benchmark("aste-v2/16res")
    filtered_rows, removed_count = held_out.remove_from([*data["train"], *data["validation"]], "16res")
    assert removed_count >= 322
    assert not any(row["text"] in held_out for row in filtered_rows)


def test_remove_from_preserves_other_sentences_and_offsets():
    review = example(
        "Nice view. It isn't clean! Soft bed.", (None, "isn't clean", "negative"), ("bed", "Soft", "positive")
    )
    held_out = HeldOutSentences(["it is n't clean .", "We came. We left at six."])
    rows, removed_count = held_out.remove_from([review, example("We left at SIX"), EXAMPLES[0]], "pool")
    assert removed_count == 2
    assert [row["text"].split() for row in rows] == [["Nice", "view.", "Soft", "bed."], EXAMPLES[0]["text"].split()]
    assert rows[0]["tuples"] == review["tuples"][1:]
    assert rows[0]["text"].index("bed") == review["text"].index("bed")


def test_held_out_sentences_contain_near_duplicates():
    held_out = HeldOutSentences(["Lovely terrace and a generous breakfast ."])
    assert "Lovley terrace and a generous breakfast" in held_out
    assert "Lovely terrace and a generous brekfast!" in held_out
    assert "Lovely terrace and a rude waiter." not in held_out
    assert "..." not in held_out
