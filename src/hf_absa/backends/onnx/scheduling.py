"""Division of token sequences into runs, which execute in parallel on one thread each."""

import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import chain, islice

import psutil

from hf_absa.batching import batch_by_size

# Large enough to amortise reading the weights, and small enough for the activations to stay in the CPU cache.
TOKENS_PER_RUN = 256


def get_thread_count() -> int:
    """Return `torch.get_num_threads()` if PyTorch is imported, else `$OMP_NUM_THREADS`, else the usable core count."""
    if get_num_threads := getattr(sys.modules.get("torch"), "get_num_threads", None):
        return get_num_threads()
    setting = os.environ.get("OMP_NUM_THREADS", "")
    return int(setting) if setting.isdecimal() and int(setting) else _count_cores()


@cache
def _count_cores() -> int:
    usable_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(usable_count, psutil.cpu_count(logical=False) or usable_count)


def map_runs[Item, Result](
    function: Callable[[list[Item]], Sequence[Result]],
    blocks: Iterable[Iterable[Item]],
    get_length: Callable[[Item], int],
    max_rows: int | None = None,
) -> Iterator[tuple[Item, Result]]:
    """Yield each item with its result.

    Args:
        function: Returns one result per item of a run. Several threads call it at once.
        blocks: Each block is sorted by length and divided into runs, which execute while the next block is produced.
        get_length: Returns an item's token count.
        max_rows: The maximum number of items per run.
    """
    thread_count = get_thread_count()

    def plan_runs(block: Iterable[Item]) -> Iterator[list[Item]]:
        # The longest are first, so that the threads finish together.
        items = sorted(block, key=get_length, reverse=True)
        max_tokens = min(TOKENS_PER_RUN, math.ceil(sum(map(get_length, items)) / thread_count))
        return batch_by_size(items, get_length, max_rows or len(items), max_tokens)

    def execute_run(items: list[Item]) -> list[tuple[Item, Result]]:
        return list(zip(items, function(items), strict=True))

    runs = chain.from_iterable(map(plan_runs, blocks))
    first_runs = list(islice(runs, 2))
    if thread_count == 1 or len(first_runs) < 2:
        yield from chain.from_iterable(map(execute_run, chain(first_runs, runs)))
        return
    # Parallel runs are faster than intra-op threads on matrices this small. A pool per call has little overhead and,
    # unlike a persistent pool, is fork-safe.
    pool = ThreadPoolExecutor(thread_count)
    try:
        yield from chain.from_iterable(pool.map(execute_run, chain(first_runs, runs)))
    finally:
        pool.shutdown(cancel_futures=True)
