"""`hf-absa serve`: its errors at startup, and its shutdown."""

import json
import os
import signal
import socket
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path

import pytest

from hf_absa.cli.main import main

# The predictor reports its call, and returns when the test closes its standard input.
SCRIPT = """
import sys, types, stand_in
from hf_absa.cli.main import run_script

def predict(texts):
    print("predicting", flush=True)
    sys.stdin.read()
    assert not {"torch", "transformers"} & set(sys.modules)
    return stand_in.predict(texts)

predict.task = "aste"
sys.modules["hf_absa.loading"] = types.SimpleNamespace(load_predictor=lambda *args, **kwargs: predict)
sys.exit(run_script())
"""


def is_listening(port):
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) == 0


def test_sigterm_finishes_the_running_request_and_deletes_uploads(tmp_path, wait_until):
    paths = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": paths, "TMPDIR": str(tmp_path), "HF_ABSA_API_KEY": "example-key"}
    headers, pipes = {"Authorization": "Bearer example-key"}, dict.fromkeys(("stdin", "stdout", "stderr"), -1)
    command = [sys.executable, "-c", SCRIPT, "serve", "--port", "0"]
    with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
        try:
            address, _, port = process.stdout.readline().rpartition(":")
            assert address == "Serving on http://127.0.0.1"
            connection = HTTPConnection("127.0.0.1", int(port), timeout=120)
            for request_headers, status in (({}, 401), (headers, 201)):
                connection.request("POST", "/jobs?name=secret.txt", b"The secret is good", request_headers)
                assert (response := connection.getresponse()).read() and response.status == status
            assert list(tmp_path.rglob("upload.txt"))
            connection.request("POST", "/predict", b'{"inputs": "The secret is good"}', headers)
            assert process.stdout.readline() == "predicting\n"
            process.send_signal(signal.SIGTERM)
            wait_until(lambda: not is_listening(int(port)))
            assert process.communicate(timeout=120) == ("", "")
            assert json.load(connection.getresponse())[0]["aspect"] == "secret"
        finally:
            process.kill()
    assert process.returncode == 0 and not list(tmp_path.glob("hf-absa-jobs-*"))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--host", "0.0.0.0"], "--host 0.0.0.0 is not a loopback address, so it requires an API key"),
        (["--allowed-host", "*"], "--allowed-host takes a name"),
        (["--task", "other"], "other"),
        ([], "Address already in use"),
    ],
)
def test_serve_reports_an_error_before_loading_the_model(capsys, monkeypatch, arguments, expected):
    monkeypatch.delenv("HF_ABSA_API_KEY", raising=False)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert main(["serve", "--model", "missing", "--port", str(listener.getsockname()[1]), *arguments]) == 1
    assert expected in capsys.readouterr().err
