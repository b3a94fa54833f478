"""Distribute a predictor over the processes of `accelerate launch` or `torchrun`.

Rank 0 reads and writes every file, and sends each worker a shard of the sentences as JSON. Machines therefore need no
shared file system, and a run can resume with any number of processes.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
from torch import distributed

from hf_absa.analysis.fingerprint import compute_fingerprint
from hf_absa.analysis.sentence_cache import Predictor
from hf_absa.errors import InvalidValueError
from hf_absa.schema import SentimentTuple

# Workers wait while rank 0 validates or writes a file of any size. A terminated process is detected immediately.
_TIMEOUT = timedelta(days=7)
_LOAD, _STOP = "load", "stop"


@contextmanager
def join_process_group() -> Iterator[bool]:
    """Initialise the process group, and yield whether this process has rank 0."""
    distributed.init_process_group("gloo", timeout=_TIMEOUT)
    is_main_process = distributed.get_rank() == 0
    yield is_main_process
    # An exception skips the shutdown: the peers may be blocked in a transfer, and they exit when this process does.
    for rank in range(1, distributed.get_world_size()) if is_main_process else ():
        _send_message(_STOP, rank)
    distributed.barrier()
    distributed.destroy_process_group()


class DistributedPredictor:
    """The predictor of rank 0. Every other process must be running `serve`."""

    def __init__(self, load_predictor: Callable[[], Predictor]) -> None:
        self.num_processes = distributed.get_world_size()
        self._worker_ranks = range(1, self.num_processes)
        for rank in self._worker_ranks:
            _send_message(_LOAD, rank)
        self.local_predictor = load_predictor()
        fingerprint = compute_fingerprint(self.local_predictor)
        if ranks := [rank for rank in self._worker_ranks if _receive_message(rank) != fingerprint]:
            raise InvalidValueError(f"Processes 0 and {ranks[0]} differ in their model, backend or device type.")

    def __call__(self, texts: list[str], **parameters: Any) -> list[list[SentimentTuple]]:
        step = self.num_processes
        for rank in self._worker_ranks:
            _send_message([texts[rank::step], parameters], rank)
        results: list[list[SentimentTuple]] = [[] for _ in texts]
        results[::step] = self.local_predictor(texts[::step], **parameters)
        for rank in self._worker_ranks:
            results[rank::step] = _receive_message(rank)
        return results


def serve_predictions(load_predictor: Callable[[], Predictor]) -> None:
    """Respond to the requests of rank 0 until it sends `_STOP`."""
    if _receive_message(0) == _STOP:
        return
    predict = load_predictor()
    _send_message(compute_fingerprint(predict), 0)
    while (message := _receive_message(0)) != _STOP:
        texts, parameters = message
        _send_message(predict(texts, **parameters) if texts else [], 0)


def _send_message(message: Any, rank: int) -> None:
    data = torch.frombuffer(bytearray(json.dumps(message), "ascii"), dtype=torch.uint8)
    with _translate_peer_failure(rank):
        distributed.send(torch.tensor([len(data)]), rank)
        distributed.send(data, rank)


def _receive_message(rank: int) -> Any:
    size = torch.tensor([0])
    with _translate_peer_failure(rank):
        distributed.recv(size, rank)
        data = torch.empty(int(size), dtype=torch.uint8)
        distributed.recv(data, rank)
    return json.loads(data.numpy().tobytes())


@contextmanager
def _translate_peer_failure(rank: int) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise ConnectionError(f"Process {rank} has exited.") from error
