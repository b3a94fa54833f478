"""Batch the inputs of concurrent requests for one inference thread, with fair queueing."""

import asyncio
import heapq
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from prometheus_client import CollectorRegistry, Gauge, Histogram, Summary

from hf_absa.errors import AbsaError
from hf_absa.schema import SentimentTuple

#: The cost of about 50 sentences. A new request waits for the running batch, so a larger one adds latency.
MAX_BATCH_COST = 5000
_COST_PER_SEQUENCE = 10
#: Requests that exceed one batch may fill only this fraction of the queue, so they cannot exclude the others.
_LARGE_REQUEST_FRACTION = 1 / 8


class QueueFullError(AbsaError):
    """The request was not queued."""


class PredictionError(Exception):
    """The predictor raised `cause` for the request's input at `index`."""

    def __init__(self, index: int, cause: BaseException) -> None:
        self.index, self.cause = index, cause


def estimate_cost(item: str | dict[str, Any]) -> int:
    """Return an upper bound on the characters that the model encodes: the text, once per given aspect."""
    if isinstance(item, str):
        return len(item) + _COST_PER_SEQUENCE
    name_lengths = (len(aspect) for aspect in item["aspects"] if isinstance(aspect, str))
    return estimate_cost(item["text"]) * len(item["aspects"]) + sum(name_lengths)


@dataclass(eq=False)
class _Request:
    inputs: Sequence[Any]
    costs: list[int]
    parameters: tuple[tuple[str, Any], ...]
    future: asyncio.Future[list[list[SentimentTuple]]]
    #: The virtual time at which the input at `next_index` would finish.
    finish_time: float
    next_index: int = 0
    results: list[list[SentimentTuple]] = field(default_factory=list)

    def __lt__(self, other: "_Request") -> bool:
        return self.finish_time < other.finish_time


class BatchScheduler:
    """Runs `predictor` on batches of the inputs that arrived during the previous batch, so an idle server adds no wait.

    Inputs run in the order in which they would finish if all requests shared the model equally (fair queueing). A
    short request therefore overtakes a long one, which still progresses. Call every method on the event loop.
    """

    def __init__(self, predictor: Any, max_queue_length: int, registry: CollectorRegistry) -> None:
        self.predictor = predictor
        self._max_queue_length = max_queue_length
        self._heap: list[_Request] = []
        self._counts_by_is_large: Counter[bool] = Counter()
        self._virtual_time = 0.0
        buckets = [2**exponent for exponent in range(9)]
        self._batch_sizes = Histogram("hf_absa_batch_size", "Texts per model call.", buckets=buckets, registry=registry)
        self._batch_durations = Summary("hf_absa_batch_duration_seconds", "Time per model call.", registry=registry)
        queue_length = Gauge("hf_absa_queue_length", "Unfinished requests.", registry=registry)
        queue_length.set_function(self._counts_by_is_large.total)

    @asynccontextmanager
    async def run_worker(self, app: object = None) -> AsyncIterator[None]:
        """Process the queue until the context exits. This is the application's lifespan."""
        self.loop, self._has_requests = asyncio.get_running_loop(), asyncio.Event()
        with ThreadPoolExecutor(1, "inference") as self._executor:
            worker = asyncio.create_task(self._process_queue())
            try:
                yield
            finally:
                worker.cancel()

    def check_capacity(self, is_large: bool = False) -> None:
        """Raise `QueueFullError` if a request would be rejected. A large request is one that exceeds a batch."""
        counts, limit = self._counts_by_is_large, self._max_queue_length
        if counts.total() >= limit or (is_large and counts[True] >= limit * _LARGE_REQUEST_FRACTION):
            raise QueueFullError("The queue is full. Retry later.")

    async def predict(
        self, inputs: Sequence[Any], parameters: dict[str, Any], enforce_limit: bool = True
    ) -> list[list[SentimentTuple]]:
        """Return the predictor's results for `inputs`. Cancellation discards the inputs that have not started.

        Raises:
            QueueFullError: If `enforce_limit` is true and the queue is full.
            PredictionError: If the predictor raises for one of `inputs`.
        """
        if not inputs:
            return []
        costs, counts = list(map(estimate_cost, inputs)), self._counts_by_is_large
        is_large = sum(costs) > MAX_BATCH_COST
        if enforce_limit:
            self.check_capacity(is_large)
        future = self.loop.create_future()
        request = _Request(inputs, costs, tuple(sorted(parameters.items())), future, self._virtual_time + costs[0])
        heapq.heappush(self._heap, request)
        self._has_requests.set()
        counts[is_large] += 1
        try:
            return await future
        finally:
            counts[is_large] -= 1
            if request.next_index < len(inputs):
                self._heap.remove(request)
                heapq.heapify(self._heap)

    async def _process_queue(self) -> None:
        while True:
            while not self._heap:
                self._has_requests.clear()
                await self._has_requests.wait()
            items_by_parameters = defaultdict(list)
            for request, index in self._pop_batch():
                items_by_parameters[request.parameters].append((request, index))
            for parameters, items in items_by_parameters.items():
                await self._run_batch(items, dict(parameters))

    def _pop_batch(self) -> list[tuple[_Request, int]]:
        """Remove inputs up to a cost of `MAX_BATCH_COST`, or one input that exceeds it."""
        items: list[tuple[_Request, int]] = []
        batch_cost = 0
        while self._heap:
            request = self._heap[0]
            cost = request.costs[request.next_index]
            if items and batch_cost + cost > MAX_BATCH_COST:
                break
            items.append((request, request.next_index))
            batch_cost += cost
            self._virtual_time += cost / len(self._heap)
            request.next_index += 1
            heapq.heappop(self._heap)
            if request.next_index < len(request.inputs):
                request.finish_time += request.costs[request.next_index]
                heapq.heappush(self._heap, request)
        return items

    async def _run_batch(self, items: list[tuple[_Request, int]], parameters: dict[str, Any]) -> None:
        """Predict `items`. If that raises, bisect them, so that only the request with the failing input fails."""
        if not (items := [(request, index) for request, index in items if not request.future.done()]):
            return
        inputs = [request.inputs[index] for request, index in items]
        results = await self.loop.run_in_executor(self._executor, self._call_predictor, inputs, parameters)
        if not isinstance(results, BaseException):
            self._batch_sizes.observe(len(items))
            for (request, _), result in zip(items, results, strict=True):
                request.results.append(result)
                if len(request.results) == len(request.inputs) and not request.future.done():
                    request.future.set_result(request.results)
        elif middle := len(items) // 2:
            await self._run_batch(items[:middle], parameters)
            await self._run_batch(items[middle:], parameters)
        elif not items[0][0].future.done():
            items[0][0].future.set_exception(PredictionError(items[0][1], results))

    def _call_predictor(self, inputs: list[Any], parameters: dict[str, Any]) -> list[Any] | BaseException:
        try:
            with self._batch_durations.time():
                return [result for _, result in zip(inputs, self.predictor(inputs, **parameters), strict=True)]
        except BaseException as error:  # A panic in a Rust extension is not an `Exception`.
            return error


class ScheduledPredictor:
    """The scheduler's predictor for other threads: a call blocks, and takes turns with the HTTP requests."""

    def __init__(self, scheduler: BatchScheduler) -> None:
        self._scheduler = scheduler

    def __call__(self, texts: Sequence[str], **parameters: Any) -> list[list[SentimentTuple]]:
        prediction = self._scheduler.predict(texts, parameters, enforce_limit=False)
        try:
            return asyncio.run_coroutine_threadsafe(prediction, self._scheduler.loop).result()
        except PredictionError as error:
            raise error.cause from None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._scheduler.predictor, name)
