"""ONNX Runtime sessions, with the same options for export, validation and inference."""

from collections.abc import Sequence
from itertools import chain, groupby
from pathlib import Path

import numpy as np
import onnxruntime

from hf_absa.errors import InvalidValueError

# On sentence-sized inputs this fused kernel is several times slower than the operators it replaces.
SLOW_FUSIONS = ["SkipLayerNormFusion"]
FATAL_MESSAGES_ONLY = 4


class OnnxExportError(InvalidValueError):
    """A module cannot be traced, or its graph's output differs from PyTorch's."""


def open_session(graph: Path | bytes) -> onnxruntime.InferenceSession:
    """Open a graph on the CPU. Each call to the session runs on the caller's thread, and calls may overlap."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # A memory pattern is planned and kept for each combination of input shapes, and these rarely repeat.
    options.enable_mem_pattern = False
    # Errors are raised as exceptions, so the log would duplicate them.
    options.log_severity_level = FATAL_MESSAGES_ONLY
    return onnxruntime.InferenceSession(
        str(graph) if isinstance(graph, Path) else graph,
        options,
        providers=["CPUExecutionProvider"],
        disabled_optimizers=SLOW_FUSIONS,
    )


def run_encoder_session(session: onnxruntime.InferenceSession, sequences: Sequence[Sequence[int]]) -> np.ndarray:
    """Return the concatenated states `[tokens, width]` of non-empty `sequences`, from a packed or a traced graph."""
    if len(session.get_inputs()) > 1:
        return session.run(None, pack_sequences(sequences))[0]
    batches = (np.array(list(group), np.int64) for _, group in groupby(sequences, len))
    return np.concatenate([session.run(None, {"input_ids": ids})[0].reshape(ids.size, -1) for ids in batches])


def pack_sequences(sequences: Sequence[Sequence[int]]) -> dict[str, np.ndarray]:
    """Return the inputs of a packed graph.

    A row of `groups` has the first token index, the end index and the length of consecutive sequences of one length.
    """
    groups, end = [], 0
    for length, group in groupby(sequences, len):
        start, end = end, end + length * len(list(group))
        groups.append((start, end, length))
    return {
        "input_ids": np.fromiter(chain.from_iterable(sequences), np.int64, end),
        "position_ids": np.fromiter(chain.from_iterable(range(len(ids)) for ids in sequences), np.int64, end),
        "groups": np.array(groups, np.int64),
    }
