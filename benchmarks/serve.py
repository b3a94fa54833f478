"""The throughput, latency and memory of `hf-absa serve`. Run it on an idle machine.

The load generator runs on the same cores. The plain wrapper is FastAPI and uvicorn around the same predictor, with one
call per request. It has a `def` route, which runs on a thread pool, and an `async def` route, which blocks the loop.
"""

import argparse
import json
import random
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import batched, count
from pathlib import Path
from statistics import median, quantiles
from typing import Any, NamedTuple

import psutil
from http_load import encode_request, send_requests

from hf_absa.loading import load_predictor

CLIENT_COUNT = 32
#: Twice the default queue limit. After a rejection, a client waits for half of `Retry-After`.
OVERLOAD_CLIENT_COUNT = 512
RETRY_SECONDS = 0.5
LONE_REQUEST_COUNT = 300
MEMORY_SAMPLE_COUNT = 20


class Server(NamedTuple):
    port: int
    process: psutil.Process


def load_model(model: str) -> Any:
    return load_predictor("aste", model, "onnx", "cpu")


def run_plain_wrapper(model: str) -> None:
    import uvicorn
    from fastapi import FastAPI
    from pydantic import BaseModel

    class Body(BaseModel):
        inputs: str

    app, predict = FastAPI(), load_model(model)

    @app.post("/predict")
    def predict_on_thread(body: Body):
        return predict(body.inputs)

    @app.post("/predict-async")
    async def predict_on_loop(body: Body):
        return predict(body.inputs)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        print(f"Serving on http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
        signal.signal(signal.SIGTERM, lambda *_: None)  # uvicorn raises it again after its shutdown.
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


@contextmanager
def start_server(*arguments: str) -> Iterator[Server]:
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, text=True) as process:
        try:
            server = Server(int(process.stdout.readline().rpartition(":")[2]), psutil.Process(process.pid))
            send_requests(server.port, [encode_request("Warm up.")] * 5, 1)
            yield server
        finally:
            process.terminate()


def measure_throughput(predict: Any, server: Server, wrapper: Server, rounds: list[list[str]]) -> dict[str, Any]:
    """Return each system's sentences per second and CPU milliseconds per sentence, by round."""

    def serve_texts(target: Server, path: str) -> tuple[psutil.Process, Callable[[list[str]], None]]:
        def send_texts(texts: list[str]) -> None:
            result = send_requests(target.port, [encode_request(text, path) for text in texts], CLIENT_COUNT)
            if result.count_statuses() != Counter({200: len(texts)}):
                raise RuntimeError(f"{path} returned {result.count_statuses()}.")

        return target.process, send_texts

    systems = {
        "bulk pipeline": (psutil.Process(), predict),
        "hf-absa serve": serve_texts(server, "/predict"),
        "plain wrapper, def": serve_texts(wrapper, "/predict"),
        "plain wrapper, async def": serve_texts(wrapper, "/predict-async"),
    }
    record: dict[str, Any] = {name: {"rates": [], "cpu_ms": []} for name in systems}
    for texts in rounds:
        for name, (process, run) in systems.items():
            start_time, start_cpu_time = time.perf_counter(), sum(process.cpu_times()[:2])
            run(texts)
            record[name]["rates"].append(round(len(texts) / (time.perf_counter() - start_time), 1))
            cpu_seconds = sum(process.cpu_times()[:2]) - start_cpu_time
            record[name]["cpu_ms"].append(round(1000 * cpu_seconds / len(texts), 3))
    return record


def measure_lone_requests(predict: Any, server: Server, texts: list[str]) -> dict[str, float]:
    """Return the median milliseconds of a call and of a request, and quantiles of their difference per sentence."""
    call_times, request_times = [], []
    for block in batched(texts, 20):
        for text in block:
            start_time = time.perf_counter()
            predict(text)
            call_times.append(time.perf_counter() - start_time)
        request_times += send_requests(server.port, list(map(encode_request, block)), 1).latencies[200]
    overheads = [request - call for request, call in zip(request_times, call_times, strict=True)]
    seconds = {"call": median(call_times), "request": median(request_times), "overhead": median(overheads)}
    seconds["overhead_p95"] = quantiles(overheads, n=20)[-1]
    return {f"{name}_ms": round(1000 * value, 2) for name, value in seconds.items()}


def measure_overload(server: Server, texts: list[str], duration: float) -> dict[str, Any]:
    """Return the status counts and the resident memory. Of 100 requests, one is large and two are invalid."""
    start_time, memory_mib = time.monotonic(), []

    def generate_requests() -> Iterator[bytes]:
        for index in count():
            elapsed = time.monotonic() - start_time
            if elapsed >= duration * len(memory_mib) / MEMORY_SAMPLE_COUNT:
                memory_mib.append(round(server.process.memory_info().rss / 2**20))
            if elapsed >= duration:
                return
            # The index makes every text distinct, so that an unbounded cache would grow.
            text = f"{texts[index % len(texts)]} {index}"
            other_inputs = {0: [text] * 100, 1: [text, None], 2: text.ljust(100_000)}
            yield encode_request(other_inputs.get(index % 100, text))

    result = send_requests(
        server.port, generate_requests(), OVERLOAD_CLIENT_COUNT, lambda status: RETRY_SECONDS * (status == 429)
    )
    return {
        "seconds": duration,
        "status_counts": result.count_statuses(),
        "median_ms": {status: round(1000 * median(values), 1) for status, values in sorted(result.latencies.items())},
        "memory_mib": memory_mib,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="fast")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--sentences", type=int, default=1200, help="The number of sentences per round.")
    parser.add_argument("--overload-seconds", type=float, default=600)
    parser.add_argument("--record", type=Path, help="A JSON file to write, such as results/speed/serve.json.")
    parser.add_argument("--plain-wrapper", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.plain_wrapper:
        return run_plain_wrapper(args.model)

    from hf_absa import load_benchmark
    from hf_absa.training.records import describe_script

    record = describe_script()
    benchmarks = (load_benchmark(f"aste-v2/{name}") for name in ("14res", "14lap", "15res", "16res"))
    texts = sorted({text for benchmark in benchmarks for split in benchmark.values() for text in split["text"]})
    random.Random(0).shuffle(texts)
    # Each round has new sentences, so that no system reuses an earlier round's work.
    lone_texts, *rounds = texts[:LONE_REQUEST_COUNT], *map(list, batched(texts[LONE_REQUEST_COUNT:], args.sentences))
    if len(rounds) <= args.rounds:
        parser.error(f"--rounds times --sentences must be below {len(texts) - LONE_REQUEST_COUNT}.")
    predict = load_model(args.model)
    predict("Warm up.")
    options = ("--model", args.model, "--task", "aste", "--backend", "onnx", "--port", "0")
    with start_server("-m", "hf_absa.cli.main", "serve", *options) as server:
        with start_server(__file__, "--plain-wrapper", "--model", args.model) as wrapper:
            record["throughput"] = measure_throughput(predict, server, wrapper, rounds[: args.rounds])
        record["lone_request"] = measure_lone_requests(predict, server, lone_texts)
        record["overload"] = measure_overload(server, texts, args.overload_seconds)

    print(json.dumps(record))
    if args.record:
        args.record.parent.mkdir(parents=True, exist_ok=True)
        args.record.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
