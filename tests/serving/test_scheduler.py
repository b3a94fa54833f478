"""Batching, fairness and the queue limit, with concurrent requests to a loopback server."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from hf_absa.serving.scheduler import MAX_BATCH_COST

#: Each of these texts is a batch.
LARGE_INPUTS = [f"{index} is good".ljust(MAX_BATCH_COST) for index in range(20)]


@pytest.fixture
def block_server(start_server, wait_until):
    """Return a function that starts a server, blocks its predictor on one request, and adds `enqueue` to it."""

    def block(first_inputs="first", **options):
        server = start_server(**options)
        events.append(server.predictor.release_event)

        def enqueue(inputs, **parameters):
            queue_length = server.get_metric("hf_absa_queue_length")
            future = executor.submit(server.post_inputs, inputs, **parameters)
            wait_until(lambda: server.get_metric("hf_absa_queue_length") > queue_length)
            return future

        server.predictor.release_event.clear()
        server.enqueue, server.first_future = enqueue, enqueue(first_inputs)
        wait_until(lambda: server.predictor.batches)
        return server

    events = []
    with ThreadPoolExecutor(16) as executor:
        yield block
        for event in events:
            event.set()


def test_concurrent_requests_share_a_batch_per_parameter_set(block_server):
    server = block_server()
    futures = {name: server.enqueue(f"{name} is good") for name in ("Tea", "Pie", "Jam")}
    filtered = server.enqueue("Ale is good", threshold=0.9)
    server.predictor.release_event.set()
    assert all(future.result().json()[0]["aspect"] == name for name, future in futures.items())
    assert filtered.result().json() == []
    assert sorted(map(len, server.predictor.batches)) == [1, 1, 3]


def test_failing_input_fails_only_its_request(block_server):
    server = block_server()
    futures = [server.enqueue(inputs) for inputs in ("Tea is good", ["Pie is good", "crash"], ["", "Jam is bad"])]
    server.predictor.release_event.set()
    assert [future.result().status_code for future in futures] == [200, 500, 200]
    assert [[item["aspect"] for item in row] for row in futures[2].result().json()] == [[], ["Jam"]]


def test_missing_result_fails_the_request_and_not_the_worker(start_server):
    def drop_result(texts):
        return [[] for text in texts if text != "dropped"]

    drop_result.task = "aste"
    server = start_server(drop_result)
    assert [server.post_inputs(text).status_code for text in ("dropped", "kept")] == [500, 200]


def test_small_request_overtakes_large_ones_which_take_turns(block_server):
    server = block_server(LARGE_INPUTS[:10])
    large, small = server.enqueue(LARGE_INPUTS[10:]), server.enqueue("Tea is good")
    server.predictor.release_event.set()
    assert [row[0]["aspect"] for row in large.result().json()] == list(map(str, range(10, 20)))
    assert small.result().status_code == server.first_future.result().status_code == 200
    order = [batch[0].split()[0] for batch in server.predictor.batches]
    assert order[:2] == ["0", "Tea"] and {"1", "10"} == set(order[2:4])


def test_full_queue_returns_429_without_reading_the_body(block_server):
    server = block_server(max_queue_length=2)
    future = server.enqueue("second")
    with socket.create_connection(("127.0.0.1", server.port), 60) as connection:
        connection.sendall(b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n")
        response = connection.recv(1000)
    assert response.startswith(b"HTTP/1.1 429") and b"retry-after: 1" in response
    assert server.client.get("/health").status_code == 200
    server.predictor.release_event.set()
    assert future.result().status_code == server.post_inputs("third").status_code == 200


def test_large_requests_cannot_fill_the_queue(block_server):
    server = block_server(LARGE_INPUTS, max_queue_length=8)
    assert server.post_inputs(LARGE_INPUTS).status_code == 429
    small = server.enqueue("Tea is good")
    server.predictor.release_event.set()
    assert small.result().status_code == 200


def test_disconnect_discards_a_large_request(block_server, wait_until, caplog):
    server, body = block_server(), json.dumps({"inputs": LARGE_INPUTS}).encode()
    for path, length in ((b"/predict", len(body)), (b"/jobs?name=a.csv", len(body) + 1)):
        with socket.create_connection(("127.0.0.1", server.port), 60) as connection:
            connection.sendall(b"POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % (path, length))
            connection.sendall(body)
            wait_until(lambda path=path: path != b"/predict" or server.get_metric("hf_absa_queue_length") == 2)
    for route in ("/predict", "/jobs"):
        wait_until(lambda route=route: server.get_metric(f'hf_absa_requests_total{{route="{route}",status="499"}}'))
    server.predictor.release_event.set()
    server.post_inputs("last")
    assert server.predictor.batches == [["first"], ["last"]] and "failed" not in caplog.text
