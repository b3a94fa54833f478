"""The routes behind the web page: uploads, runs, limits and error messages."""

import gzip
import io
import tempfile
import threading
import time
import zipfile
from contextlib import ExitStack

import openpyxl
import pytest
import stand_in
from fastapi import FastAPI
from fastapi.testclient import TestClient

from hf_absa.analysis import analyze_file
from hf_absa.serving.web import runs
from hf_absa.serving.web.jobs import JobLimits
from hf_absa.serving.web.routes import MAX_FORM_BYTES, create_router

REVIEWS = b"id,day,review\n1,01/02/2025,The strap is weak\n2,03/04/2025,It is broken\n3,05/06/2025,\n"


@pytest.fixture
def storage(tmp_path, monkeypatch):
    """The parent of the server's temporary directory."""
    (directory := tmp_path / "storage").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    return directory


@pytest.fixture
def start_client(storage):
    def start(function=stand_in.predict, task="aste", **limits):
        pipeline, app = stand_in.Pipeline(function), FastAPI()
        pipeline.task = task
        app.include_router(create_router(pipeline, JobLimits(**limits)))
        return start.exit_stack.enter_context(TestClient(app))

    with ExitStack() as start.exit_stack:
        yield start


def upload_file(client, content=REVIEWS, name="reviews.csv"):
    return client.post("/jobs", params={"name": name}, content=content)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def start_run(client, job, **options):
    options = {"text_columns": ["review"], "output_format": "jsonl"} | options
    assert client.post(f"/jobs/{job['id']}/run", json=options).status_code == 202


def wait_for_job(client, job):
    wait_until(lambda: client.get(f"/jobs/{job['id']}").json()["state"] in ("ready", "done"))
    return client.get(f"/jobs/{job['id']}").json()


def run_job(client, job, **options):
    start_run(client, job, **options)
    return wait_for_job(client, job)


def list_uploads(storage):
    return [path.name for path in storage.glob("hf-absa-jobs-*/*/*")]


def test_results_equal_those_of_analyze_file(start_client, tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "_BATCH_SENTENCES", 1)
    client = start_client()
    job = run_job(client, upload_file(client).json())
    (tmp_path / "in.csv").write_bytes(REVIEWS)
    analyze_file(tmp_path / "in.csv", tmp_path / "out.jsonl", lambda: stand_in.predict, topics="auto", progress=False)
    assert job["counts"] == {"rows": 3, "blank": 1, "without_opinion": 0, "unsupported": 0}
    assert (job["progress"], job["notes"]) == (1, [])
    assert client.get(f"/jobs/{job['id']}/results").content == (tmp_path / "out.jsonl").read_bytes()


def test_job_assigns_typed_topics(start_client):
    client = start_client()
    job = run_job(client, upload_file(client).json(), topics="Band: the strap\n\nDisplay: the screen")
    assert b'"topic": "Band"' in client.get(f"/jobs/{job['id']}/results").content


def test_job_reports_invalid_topics_beside_their_field(start_client):
    client = start_client()
    job = run_job(client, upload_file(client).json(), topics="Power: battery\npower: mains")
    assert job["error"]["field"] == "topics" and "defined twice" in job["error"]["message"]


@pytest.mark.parametrize(
    ("name", "content", "columns", "text_column"),
    [
        ("a.CSV", b"Export\nid;Review Text\n1;Tea is good\n", ["id", "Review Text"], "Review Text"),
        ("a.csv", b"id,answer\n1,Tea is good\n", ["id", "answer"], None),
        ("a.csv", b"comment,text\nx,Tea is good\n", ["comment", "text"], None),
        ("a.jsonl", b'{"id": "\\ud800", "answer": "Tea is good"}\n', ["id", "answer"], None),
        ("a.csv.gz", gzip.compress(b"id,review\n1,Tea is good\n", mtime=0), ["id", "review"], "review"),
        ("a.txt", b"Tea is good\n", ["text"], "text"),
    ],
)
def test_preview_lists_columns_that_a_run_accepts(start_client, name, content, columns, text_column):
    client = start_client()
    job = upload_file(client, content, name).json()
    assert (job["preview"]["columns"], job["preview"]["text_column"]) == (columns, text_column)
    assert [row[-1] for row in job["preview"]["rows"]] == ["Tea is good"]
    assert run_job(client, job, text_columns=columns[-1:])["error"] is None
    assert client.get(f"/jobs/{job['id']}/results").json()["tuples"][0]["aspect"] == "Tea"


def test_preview_asks_for_an_ambiguous_sheet(start_client):
    workbook, content, client = openpyxl.Workbook(), io.BytesIO(), start_client()
    for title in ("May", "June"):
        sheet = workbook.create_sheet(title)
        sheet.append(["id", "review"])
        sheet.append([1, f"{title} is good"])
    workbook.save(content)
    job = upload_file(client, content.getvalue(), "a.xlsx").json()
    assert (job["error"]["field"], job["preview"]["sheets"]) == ("sheet", ["Sheet", "May", "June"])
    job = client.post(f"/jobs/{job['id']}/preview", json={"sheet": "June"}).json()
    assert (job["error"], job["preview"]["rows"]) == (None, [["1", "June is good"]])


@pytest.mark.parametrize(
    ("content", "options", "field", "expected"),
    [
        (REVIEWS, {"date_column": "day"}, "date_order", "Choose the order of day and month"),
        (b"day,review\nnever,Tea is good\n", {"date_column": "day"}, "date_column", "'day'"),
        (REVIEWS, {"by": "shop"}, "by", "No column 'shop'."),
        (REVIEWS, {"text_columns": ["answer"]}, "text_columns", "No column 'answer'."),
        (REVIEWS * 3 + b"4,x,y,z\n", {}, "file", "Line 13: 4 cell(s) where 3 are expected."),
        (b"review\n" + b"a " * 20_000, {"output_format": "xlsx"}, "output_format", "exceeds the spreadsheet limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_run_error_names_a_field_and_no_path_or_parameter(start_client, storage, content, options, field, expected):
    client = start_client()
    error = run_job(client, upload_file(client, content).json(), **options)["error"]
    assert error["field"] == field and expected in error["message"]
    assert "`" not in error["message"] and str(storage) not in error["message"] and "upload" not in error["message"]


def test_sentence_above_the_limit_is_not_predicted(start_client):
    client = start_client(max_sentence_length=20)
    assert run_job(client, upload_file(client, b"review\n" + b"Tea is good. " * 9).json())["error"] is None
    error = run_job(client, upload_file(client, b"review\n" + b"tea is good " * 2).json())["error"]
    assert "over 20 characters in one sentence" in error["message"]


def test_unexpected_error_reveals_no_text(start_client, caplog):
    def raise_error(texts, implicit):
        raise RuntimeError(texts)

    client = start_client(raise_error)
    error = run_job(client, upload_file(client).json())["error"]
    assert "RuntimeError" in caplog.text and "strap" not in caplog.text + error["message"]


@pytest.mark.parametrize("name", ["../../escape.csv", "org/name.csv", "C:\\x\0.csv"])
def test_upload_name_is_not_a_path(start_client, storage, name):
    job = upload_file(start_client(), name=name).json()
    assert (job["name"], list_uploads(storage)) == (name, ["upload.csv"])


@pytest.mark.parametrize("name", ["org/name", "-", "a.exe", "a.csv/..", "a.csv\n"])
def test_upload_rejects_an_unknown_suffix(start_client, name):
    assert upload_file(start_client(), name=name).status_code == 415


def test_upload_limits_return_413_and_store_nothing(start_client, storage):
    client = start_client(max_upload_bytes=200, max_decompressed_bytes=1000)
    assert upload_file(client, b"a" * 201).status_code == 413
    assert upload_file(client, iter([b"a" * 150] * 2)).status_code == 413
    assert upload_file(client, gzip.compress(b"a" * 1001), "a.csv.gz").status_code == 413
    assert list_uploads(storage) == []
    job = upload_file(client, b"a" * 200).json()
    assert client.post(f"/jobs/{job['id']}/run", content=b" " * (MAX_FORM_BYTES + 1)).status_code == 413


def test_archive_is_replaced_with_its_table_within_the_limit(start_client, storage):
    def create_archive(name, content):
        with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(name, content)
        return buffer.getvalue()

    client, large_workbook = start_client(max_decompressed_bytes=1000), create_archive("sheet.xml", b"a" * 1001)
    archives = [create_archive("a.xlsx", large_workbook), create_archive("a.exe", b""), b"corrupt"]
    assert [upload_file(client, content, "a.zip").status_code for content in archives] == [413, 415, 422]
    job = upload_file(client, create_archive("../A.CSV", REVIEWS), "a.zip").json()
    assert run_job(client, job)["counts"]["rows"] == 3 and sorted(list_uploads(storage)) == ["output", "upload.csv"]


@pytest.mark.parametrize("limits", [{"max_job_count": 1}, {"max_disk_bytes": 2 * len(REVIEWS) - 1}])
def test_storage_limits_return_429_until_a_job_is_deleted(start_client, limits):
    client = start_client(**limits)
    job = upload_file(client).json()
    assert upload_file(client).status_code == 429
    client.delete(f"/jobs/{job['id']}")
    assert upload_file(client).status_code == 201


def test_results_above_the_disk_limit_are_deleted(start_client, storage):
    client = start_client(max_disk_bytes=2000)
    assert "no room" in run_job(client, upload_file(client).json())["error"]["message"]
    assert list_uploads(storage) == ["upload.csv"]


def test_uploads_are_deleted_on_expiry_and_at_shutdown(start_client, storage):
    client = start_client(retention_seconds=0.3)
    job = upload_file(client).json()
    wait_until(lambda: not list_uploads(storage))
    assert client.get(f"/jobs/{job['id']}").status_code == 404
    upload_file(start_client())
    assert list_uploads(storage) == ["upload.csv"]
    start_client.exit_stack.close()
    assert list(storage.glob("hf-absa-jobs-*")) == []


def test_startup_deletes_the_uploads_of_a_killed_server_only(start_client, storage):
    upload_file(start_client())
    (abandoned := storage / "hf-absa-jobs-killed" / "job").mkdir(parents=True)
    (abandoned / "upload.txt").touch()
    (abandoned.parent / "lock").touch()
    start_client()
    assert list_uploads(storage) == ["upload.csv"]


def test_cancel_stops_running_and_queued_jobs(start_client, storage, monkeypatch):
    monkeypatch.setattr(runs, "_BATCH_SENTENCES", 1)
    calls, release_event = [], threading.Event()

    def predict_after_release(texts, implicit):
        calls.append(texts)
        release_event.wait(60)
        return stand_in.predict(texts)

    client = start_client(predict_after_release)
    running, queued = upload_file(client).json(), upload_file(client).json()
    start_run(client, running)
    start_run(client, queued)
    wait_until(lambda: calls)
    assert client.post(f"/jobs/{running['id']}/run", json={"text_columns": ["id"]}).status_code == 409
    assert client.get(f"/jobs/{running['id']}/results").status_code == 409
    assert client.post(f"/jobs/{queued['id']}/cancel").json()["state"] == "ready"
    client.post(f"/jobs/{running['id']}/cancel")
    release_event.set()
    job = wait_for_job(client, running)
    assert (job["state"], job["error"], len(calls), list_uploads(storage)) == ("ready", None, 1, ["upload.csv"] * 2)
    assert run_job(client, running)["state"] == "done"


def test_job_is_accessible_only_by_its_random_id(start_client):
    client = start_client()
    job_id = upload_file(client).json()["id"]
    assert len(job_id) >= 43 and client.get(f"/jobs/{job_id[:-1]}").status_code == 404
    assert job_id not in client.get("/jobs").text + client.get("/jobs/settings").text


def test_task_with_given_aspects_accepts_no_file(start_client):
    client = start_client(task="asc")
    assert client.get("/jobs/settings").json()["parameters"] == {}
    assert upload_file(client).status_code == 409
