"""SemEval XML: the aspect terms of 2014, and the opinions of 2015 and 2016, whose target is optional."""

from pathlib import Path
from xml.etree import ElementTree

from hf_absa.data.formats.token_tags import Rows
from hf_absa.data.raw_records import RawRecord
from hf_absa.errors import InputError
from hf_absa.schema import Span, make_tuple, project_to_task


def read_records(path: Path) -> list[RawRecord]:
    try:
        tree = ElementTree.parse(path)
    except ElementTree.ParseError as error:
        raise InputError(path, f"not valid XML ({error}).") from error
    has_valid_offsets = tree.find(".//aspectTerm") is not None
    records = []
    for number, sentence in enumerate(tree.iter("sentence"), 1):
        record = RawRecord(f"{path}, sentence {number}", sentence.findtext("text"), id=sentence.get("id"))
        for label in (
            *sentence.iter("aspectTerm" if has_valid_offsets else "aspectCategory"),
            *sentence.iter("Opinion"),
        ):
            aspect = label.get("term") or label.get("target") or "NULL"
            offsets = {} if aspect == "NULL" else {"aspect_start": label.get("from"), "aspect_end": label.get("to")}
            labels = {key: label.get(key) for key in ("polarity", "category", "implicit_sentiment")}
            record.tuples.append({"aspect": aspect} | offsets | labels)
        if number == 1 and has_valid_offsets and tree.find(".//aspectCategory") is not None:
            record.add_warning("the file's sentence-level categories belong to no term, and are ignored.")
        records.append(record)
    return records


def read_benchmark(path: Path) -> Rows:
    """Read SemEval-2014's aspect terms, excluding `conflict` labels and the sentences that have no other label."""
    for record in read_records(path):
        tuples = []
        for label in (label for label in record.tuples if label["polarity"] != "conflict"):
            span = Span(int(label["aspect_start"]), int(label["aspect_end"]))
            item = project_to_task(make_tuple(record.text, span, None, polarity=label["polarity"]), "asc")
            tuples.append(item | {"implicit_sentiment": label["implicit_sentiment"] == "True"})
        if tuples:
            yield record.text, tuples
