import threading
import time
from contextlib import ExitStack
from types import SimpleNamespace

import httpx2
import pytest
import stand_in

from hf_absa.serving.app import create_app
from hf_absa.serving.server import create_listener, create_server
from hf_absa.serving.settings import ServerSettings

TIMEOUT_SECONDS = 120


class FakePredictor(stand_in.Pipeline):
    """Records its calls, blocks while `release_event` is clear, and raises an error that quotes a text with "crash"."""

    def __init__(self, task="aste"):
        super().__init__()
        self.task, self.batches, self.release_event = task, [], threading.Event()
        self.release_event.set()

    def __call__(self, inputs, implicit=False, threshold=0):
        self.batches.append(inputs)
        assert self.release_event.wait(TIMEOUT_SECONDS)
        texts = [item if isinstance(item, str) else item["text"] for item in inputs]
        if any("crash" in text for text in texts):
            raise RuntimeError(texts)
        return [[item for item in row if item["score"] >= threshold] for row in stand_in.predict(texts, implicit)]


@pytest.fixture
def wait_until():
    def poll_condition(condition):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    return poll_condition


@pytest.fixture
def start_server(wait_until):
    """Return a function that serves a predictor, by default a `FakePredictor`, on a free loopback port."""

    def start(predictor=None, task="aste", **options):
        predictor, settings = predictor or FakePredictor(task), ServerSettings(**options)
        # The address in `settings` selects the access rules. The socket is on the loopback interface regardless.
        listener = stack.enter_context(create_listener(ServerSettings(port=0)))
        server, port = create_server(create_app(predictor, settings)), listener.getsockname()[1]
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        if isinstance(predictor, FakePredictor):
            stack.callback(predictor.release_event.set)
        wait_until(lambda: server.started)
        url = f"http://127.0.0.1:{port}"
        client = stack.enter_context(httpx2.Client(base_url=url, timeout=TIMEOUT_SECONDS, trust_env=False))

        def post_inputs(inputs, **parameters):
            return client.post("/predict", json={"inputs": inputs, "parameters": parameters})

        def get_metric(name):
            lines = client.get("/metrics").text.splitlines()
            return sum(float(line.split()[-1]) for line in lines if line.startswith(f"{name} "))

        return SimpleNamespace(
            predictor=predictor, url=url, port=port, client=client, post_inputs=post_inputs, get_metric=get_metric
        )

    with ExitStack() as stack:
        yield start
