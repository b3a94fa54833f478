"""Compressed files, encodings, and a full temporary directory."""

import bz2
import errno
import gzip
import io
import lzma
import os
import tempfile
import zipfile
from compression import zstd
from pathlib import Path
from unittest.mock import Mock

import pytest

from hf_absa.analysis import InputError, ReviewFile
from hf_absa.text import languages

CONTENT = "id,review\n1,The café isn’t clean.\n"
EXPECTED_ROWS = [{"id": "1", "review": "The café isn’t clean."}]
EXPORTS = Path(__file__).with_name("exports")


def build_archive(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


COMPRESSORS = {
    "in.csv.gz": gzip.compress,
    "IN.CSV.BZ2": bz2.compress,
    "in.xz": lzma.compress,
    "in.csv.zst": zstd.compress,
    "in.zip": lambda content: build_archive({"a/in.csv": content, "__MACOSX/a/._in.csv": "x", "terms.pdf": "x"}),
}


@pytest.fixture(autouse=True)
def _change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))


def read_columns(name, content):
    Path(name).write_bytes(content)
    return [row.columns for row in ReviewFile(name)]


@pytest.mark.parametrize("name", COMPRESSORS)
def test_review_file_decompresses_input_and_deletes_copy(name):
    assert read_columns(name, COMPRESSORS[name](CONTENT.encode("utf-16"))) == EXPECTED_ROWS
    assert os.listdir("temporary") == []


@pytest.mark.parametrize("name", COMPRESSORS)
def test_review_file_rejects_truncated_or_uncompressed_content(name):
    for content in (COMPRESSORS[name](CONTENT.encode())[:-10], CONTENT.encode()):
        with pytest.raises(InputError, match=rf"^{name}: not a \.\w+ file, or a corrupt"):
            read_columns(name, content)


def test_review_file_reads_only_table_of_archive():
    assert len(read_columns("in.zip", build_archive({"in.xlsx": (EXPORTS / "merged_cells.xlsx").read_bytes()}))) == 4
    with pytest.raises(InputError, match=r"several files: 'a\.csv', 'b\.csv'"):
        read_columns("in.zip", build_archive({"a.csv": CONTENT, "b.csv": CONTENT}))


@pytest.mark.parametrize("name", ["reviews.csv.gz", "merged_cells.xlsx"])
def test_review_file_names_full_temporary_directory(monkeypatch, name):
    class FullFile(io.BytesIO):
        def write(self, content):
            raise OSError(errno.ENOSPC, "No space left on device")

    open_path = Path.open
    monkeypatch.setattr(Path, "open", lambda path, mode: FullFile() if mode == "wb" else open_path(path, mode))
    with pytest.raises(OSError, match=rf"Cannot write to \S+temporary .*{name} needs a temporary file.*TMPDIR"):
        ReviewFile(EXPORTS / name)


def test_language_identifier_names_full_temporary_directory(monkeypatch):
    error = OSError(errno.ENOSPC, "No space left on device")
    monkeypatch.setattr(languages.LanguageIdentifier, "from_model_file", Mock(side_effect=error))
    with pytest.raises(OSError, match=r"Cannot write to \S+temporary .*TMPDIR"):
        languages.load_identifier.__wrapped__()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_encoding_detection_reads_first_accent_after_long_ascii_prefix(encoding):
    content = CONTENT.replace("1,", f"0,{'a b ' * 40_000}\n1,")
    assert read_columns("in.csv", content.encode(encoding))[1:] == EXPECTED_ROWS


@pytest.mark.parametrize(
    "text", ["Nice pizza 💖 Go there regularly✨", "Ã©Ã¢ 😍😍\x1b", "é" * 40_000, "aé" * 40_000], ids=len
)
def test_encoding_detection_prefers_valid_utf8(text):
    assert read_columns("in.csv", f"id,review\n12,{text}\n".encode())[0]["review"] == text


def test_encoding_detection_rejects_cyrillic_code_page():
    with pytest.raises(InputError, match=r"line 2: .* not valid UTF-8.*`encoding`"):
        read_columns("in.csv", "id,review\n1,Очень плохой сервис, доставка опоздала.\n".encode("cp1251"))
