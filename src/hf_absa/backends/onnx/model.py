"""A model whose encoder and heads both run on ONNX Runtime."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hf_absa.backends.onnx.encoder import SequenceEncoder
from hf_absa.backends.onnx.scheduling import map_runs
from hf_absa.backends.onnx.session import open_session


class OnnxModel:
    """Replaces an `AbsaModel` in prediction.

    Args:
        config: The model's config.
        encoder: Its encoder.
        head_paths: The graphs of its heads, by name. Each takes `states`, the encoder's packed output.
    """

    #: The number of texts that are segmented and tokenised while the encoder runs on the previous ones.
    texts_per_block = 256

    def __init__(self, config: Any, encoder: SequenceEncoder, head_paths: Mapping[str, Path]) -> None:
        self.config = config
        self.encoder = encoder
        self.head_paths = head_paths
        self._heads = {name: open_session(path) for name, path in head_paths.items()}
        self._output_names = {name: [item.name for item in head.get_outputs()] for name, head in self._heads.items()}

    def run_head(
        self, name: str, sequences: Sequence[Sequence[int]], inputs: Mapping[str, np.ndarray]
    ) -> dict[str, np.ndarray]:
        """Encode `sequences`, and return the outputs of the head `name` for their states and its other `inputs`."""
        outputs = self._heads[name].run(None, {"states": self.encoder.encode_packed(sequences), **inputs})
        return dict(zip(self._output_names[name], outputs, strict=True))

    def map_batches[Result](
        self, predict: Callable[[list[Any]], Sequence[Result]], blocks: Iterable[Iterable[Any]], max_rows: int | None
    ) -> Iterator[tuple[Any, Result]]:
        """Yield each feature of `blocks` with its result. `predict` is called from several threads at once."""
        max_rows = max_rows if self.encoder.is_batch_invariant else 1
        return map_runs(predict, blocks, lambda feature: len(feature["input_ids"]), max_rows)
