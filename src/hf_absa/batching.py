"""Grouping of items by key or by size."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence


def map_by_key[Key, Input, Result](
    predict: Callable[[Key, list[Input]], Sequence[Result]], keys: Sequence[Key], inputs: Sequence[Input]
) -> list[Result]:
    """Call `predict` once for each distinct key with that key's inputs, and return the results in input order."""
    indices = defaultdict(list)
    for index, key in enumerate(keys):
        indices[key].append(index)
    results: dict[int, Result] = {}
    for key, group in indices.items():
        results.update(zip(group, predict(key, [inputs[index] for index in group]), strict=True))
    return [results[index] for index in range(len(inputs))]


def split_batches[T](
    items: Iterable[T], size_of: Callable[[T], int], is_full: Callable[[list[T], int, int], bool]
) -> Iterator[list[T]]:
    """Yield consecutive non-empty batches. A new one starts if `is_full(batch, total_size, next_item_size)`."""
    batch: list[T] = []
    total_size = 0
    for item in items:
        item_size = size_of(item)
        if batch and is_full(batch, total_size, item_size):
            yield batch
            batch, total_size = [], 0
        batch.append(item)
        total_size += item_size
    if batch:
        yield batch


def batch_by_size[T](
    items: Iterable[T], size_of: Callable[[T], int], max_items: int, max_size: int
) -> Iterator[list[T]]:
    """Yield batches of at most `max_items` and a total size of at most `max_size`. A larger item is batched alone."""
    return split_batches(items, size_of, lambda batch, total, size: len(batch) == max_items or total + size > max_size)
