"""A sampler that batches features of similar length, and shuffles the batches."""

import random
from collections.abc import Iterator, Sequence
from itertools import batched

from torch.utils.data import Sampler

from hf_absa.base.processing import Feature

# A larger pool would reduce padding, but put all features of one sentence into the same batch.
_BATCHES_PER_POOL = 25


class LengthBatchSampler(Sampler[int]):
    """Sort random pools of features by `length`, split them into batches, and shuffle the batches.

    The `transformers` sampler yields each pool from long to short. If the length includes a target, that order runs
    from many tuples to few, which biases the model.
    """

    def __init__(self, features: Sequence[Feature], batch_size: int, seed: int) -> None:
        self.features, self.batch_size, self.seed = features, batch_size, seed
        self.epoch = 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return len(self.features)

    def __iter__(self) -> Iterator[int]:
        generator = random.Random(f"{self.seed} {self.epoch}")
        order = generator.sample(range(len(self)), len(self))
        # The incomplete batch stays last, where it cannot shift the boundaries of the others.
        remainder_start = len(order) - len(order) % self.batch_size
        batches = [
            batch
            for pool in batched(order[:remainder_start], _BATCHES_PER_POOL * self.batch_size)
            for batch in batched(sorted(pool, key=lambda index: self.features[index]["length"]), self.batch_size)
        ]
        generator.shuffle(batches)
        return (index for batch in (*batches, order[remainder_start:]) for index in batch)
