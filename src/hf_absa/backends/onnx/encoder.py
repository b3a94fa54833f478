"""A cached int8 encoder on ONNX Runtime, which maps token ids to hidden states without PyTorch."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hf_absa.backends.onnx.graph_cache import get_or_build_file, make_file_name
from hf_absa.backends.onnx.scheduling import map_runs
from hf_absa.backends.onnx.session import open_session, run_encoder_session

# Every vocabulary has these ids.
_PROBE_SEQUENCES = [[4, 3], [3, 4], [2, 3, 4]]


class SequenceEncoder:
    """Runs an exported encoder. A sequence's states do not depend on the other sequences or on the thread count.

    Attributes:
        path: The graph's file.
        width: The size of a token's state.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._session = open_session(path)
        batched = self._run_session(_PROBE_SEQUENCES)
        self.width: int = batched.shape[-1]
        # If this CPU's kernels are not batch-invariant, each sequence runs separately.
        self.is_batch_invariant = False
        self.is_batch_invariant = np.array_equal(batched, self.encode_packed(_PROBE_SEQUENCES))

    def __call__(self, sequences: Sequence[Sequence[int]]) -> list[np.ndarray]:
        """Return the float32 states `[len(sequence), width]` of each unpadded sequence, computed on all threads."""

        def encode_run(indices: list[int]) -> list[np.ndarray]:
            run = [sequences[index] for index in indices]
            return np.split(self.encode_packed(run), np.cumsum(list(map(len, run[:-1])), dtype=np.int64))

        non_empty = (index for index, sequence in enumerate(sequences) if len(sequence))
        states = dict(map_runs(encode_run, [non_empty], lambda index: len(sequences[index])))
        empty = np.empty((0, self.width), np.float32)
        return [states.get(index, empty) for index in range(len(sequences))]

    def encode_packed(self, sequences: Sequence[Sequence[int]]) -> np.ndarray:
        """Return the concatenated states `[tokens, width]` of non-empty sequences, computed on the calling thread."""
        if self.is_batch_invariant:
            return self._run_session(sequences)
        return np.concatenate([self._run_session([sequence]) for sequence in sequences])

    def _run_session(self, sequences: Sequence[Sequence[int]]) -> np.ndarray:
        return run_encoder_session(self._session, sequences)


def load_encoder(cache_key: str, build_encoder: Callable[[], Any], quantize: bool = True) -> SequenceEncoder:
    """Open the cached graph of an encoder, after exporting it if it is missing or corrupt.

    Args:
        cache_key: Identifies the encoder's weights and config.
        build_encoder: Returns the `AutoModel` encoder. It is called only on a cache miss.
        quantize: Compute the linear layers in int8 rather than float32.

    Raises:
        OnnxExportError: If the encoder cannot be exported within the error tolerance.
        OSError: If the graph has to be exported and the cache cannot be written.
    """

    def export_graph() -> bytes:
        from hf_absa.backends.onnx.export import export_encoder

        return export_encoder(build_encoder(), quantize=quantize)

    return SequenceEncoder(get_or_build_file(make_file_name([cache_key, quantize], ".onnx"), export_graph))
