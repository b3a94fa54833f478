"""Pinned downloads, the cache and `HF_ABSA_DATA_DIR`."""

import hashlib

import pytest
from loopback_hub import QuietHandler, serve
from samples import example

from hf_absa import load_benchmark
from hf_absa.data import download
from hf_absa.data.catalog import FAMILIES
from hf_absa.data.unlabelled import TEXT_DATASETS

CONTENT = b"The  battery life is poor .####[([1, 2], [4], 'NEG')]\r\n"


@pytest.fixture
def origin_server(monkeypatch, tmp_path):
    """Yield a stub of the authors' repositories, in which every file is `CONTENT`."""

    class Handler(QuietHandler):
        def do_GET(self):
            self.server.requests.append(self.path)
            self.reply(*self.server.response)

    checksums = dict.fromkeys(download.load_checksums(), hashlib.sha256(CONTENT).hexdigest())
    monkeypatch.setattr(download, "load_checksums", lambda: checksums)
    monkeypatch.setenv("HF_ABSA_CACHE", str(tmp_path))
    with serve(Handler) as server:
        server.requests, server.response = [], (CONTENT, 200)
        monkeypatch.setattr(download, "BASE_URL", server.url)
        yield server


def test_checksums_cover_every_file():
    expected = {f"{file.repository}/{file.path}" for file in TEXT_DATASETS.values()}
    for family in FAMILIES.values():
        expected |= {f"{family.repository}/{path}" for splits in family.files.values() for path in splits.values()}
    assert set(download.load_checksums()) == expected


def test_download_is_pinned_cached_and_repaired(origin_server, tmp_path):
    family = FAMILIES["aste-v2"]
    data = load_benchmark("aste-v2/14res")
    assert list(data) == ["train", "validation", "test"]
    expected = example("The  battery life is poor .", ("battery life", "poor", "negative"))
    assert data["test"][0] == expected | {"id": "aste-v2/14res/test/0"}
    assert all(f"/{family.commit}/" in path for path in origin_server.requests)
    load_benchmark("aste-v2/14res")
    assert len(origin_server.requests) == 3
    (tmp_path / "data" / family.commit / family.repository / family.files["14res"]["test"]).write_bytes(CONTENT[:9])
    assert load_benchmark("aste-v2/14res")["test"][0] == data["test"][0]
    assert len(origin_server.requests) == 4


@pytest.mark.parametrize(("response", "message"), [((b"other", 200), "SHA-256"), ((b"", 503), "HF_ABSA_DATA_DIR")])
def test_download_failure_leaves_no_file(origin_server, tmp_path, response, message):
    origin_server.response = response
    with pytest.raises(OSError, match=message):
        load_benchmark("aste-v2/14res")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_data_directory_is_verified_without_download(origin_server, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_ABSA_DATA_DIR", str(tmp_path))
    with pytest.raises(FileNotFoundError, match=r"dev\.txt is missing"):
        load_benchmark("dmaste/book")
    directory = tmp_path / "NJUNLP/DMASTE/dataset/book"
    directory.mkdir(parents=True)
    (directory / "dev.txt").write_bytes(CONTENT)
    (directory / "test.txt").write_bytes(CONTENT.replace(b"\r", b""))
    with pytest.raises(OSError, match=r"test\.txt fails its SHA-256"):
        load_benchmark("dmaste/book")
    assert origin_server.requests == []


def test_load_benchmark_ignores_directory_with_benchmark_name(origin_server, monkeypatch, tmp_path):
    (tmp_path / "aste-v2" / "14res").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    assert load_benchmark("aste-v2/14res")["test"][0]["id"] == "aste-v2/14res/test/0"
