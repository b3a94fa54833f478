"""`RemoteLanguageModel` against `transformers serve` on the loopback interface, with a small pretrained model."""

import os
import socket
import subprocess
import sys
import time

import pytest
from huggingface_hub import snapshot_download

from hf_absa.llm.local import LocalLanguageModel
from hf_absa.llm.remote import RemoteLanguageModel

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_served_model_matches_local_model(tmp_path):
    for module in ("openai", "fastapi", "uvicorn"):
        pytest.importorskip(module, reason="Needs transformers[serving].")
    directory = snapshot_download(MODEL, allow_patterns=["*.json", "merges.txt", "model.safetensors"])
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        port = listener.getsockname()[1]
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", directory]
    options = ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    prompts, log = ["What is the capital of France?", "Say hello."], tmp_path / "server.log"
    environment = os.environ | {"HF_HUB_OFFLINE": "1"}
    with (
        log.open("w") as output,
        subprocess.Popen(command + options, env=environment, stdout=output, stderr=output) as server,
    ):
        try:
            # Generated first, so that it overlaps with the server's startup.
            expected = LocalLanguageModel(MODEL, device="cpu").generate(prompts, max_new_tokens=10)
            deadline = time.monotonic() + 120
            while not is_listening(port):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            remote_model = RemoteLanguageModel(
                directory, f"http://127.0.0.1:{port}/v1", max_retries=0, max_concurrency=1
            )
            responses = remote_model.generate(prompts, max_new_tokens=10)
        finally:
            server.kill()
    assert "Paris" in responses[0]
    assert responses == expected
