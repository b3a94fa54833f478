"""Export of encoders and heads to ONNX graphs, which are validated against PyTorch."""

import copy
import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from hf_absa.backends.onnx import packed_bert
from hf_absa.backends.onnx.graph_writer import OPSET
from hf_absa.backends.onnx.quantization import quantize_graph
from hf_absa.backends.onnx.session import OnnxExportError, open_session, pack_sequences, run_encoder_session
from hf_absa.errors import InvalidValueError

# Limits on |graph - torch| / |torch|. Correct int8 graphs of pretrained encoders have an error of 0.04 to 0.08.
FLOAT_TOLERANCE = 1e-3
APPROXIMATE_TOLERANCE = 0.02
INT8_TOLERANCE = 0.25
# Exceeds the 128 relative positions that DeBERTa does not bucket.
LONG_LENGTH = 160


class _LastHiddenState(nn.Module):
    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, input_ids: torch.Tensor) -> torch.Tensor:
        return self.encoder(input_ids=input_ids).last_hidden_state


def export_encoder(encoder: Any, *, quantize: bool) -> bytes:
    """Return a serialised graph for `run_encoder_session`: a packed one if possible, and otherwise a traced one."""
    config = encoder.config
    with _explain_export_errors("encoder"):
        # An input within a local attention window gets no mask, so the traced input must be longer.
        long_length = max(LONG_LENGTH, (getattr(config, "sliding_window", None) or 0) + 8)
        test_inputs = [make_random_input_ids(config, *shape) for shape in ((1, 3), (3, 12), (1, long_length))]
        module = _LastHiddenState(_copy_for_tracing(encoder)).eval()
        cases = [(ids.tolist(), module(torch.from_numpy(ids)).flatten(0, 1).numpy()) for ids in test_inputs]
        probe = _make_outlier_probe(config)
        if packed_bert.is_supported(encoder):
            model = packed_bert.build_packed_graph(module.encoder, is_approximate=quantize)
            probe_inputs = pack_sequences(probe.tolist())
        else:
            traced_input = torch.from_numpy(make_random_input_ids(config, 2, long_length)[:, 1:])
            model = onnx.load_from_string(_trace_graph(module, {"input_ids": traced_input}, ["last_hidden_state"]))
            probe_inputs = {"input_ids": probe}
        _validate_encoder(model, cases, APPROXIMATE_TOLERANCE if quantize else FLOAT_TOLERANCE)
        if quantize:
            quantize_graph(model, probe_inputs)
            _validate_encoder(model, cases, INT8_TOLERANCE)
        return model.SerializeToString()


def export_head(head: nn.Module, examples: Sequence[Mapping[str, Tensor]]) -> bytes:
    """Return a serialised graph of a float32 module that maps tensors to a dictionary of tensors.

    The graph is traced on the first of `examples` and validated on all, which must differ in each variable dimension.
    """
    with _explain_export_errors("heads"):
        outputs = [head(**inputs) for inputs in examples]
        graph = _trace_graph(head, examples[0], list(outputs[0]))
        session = open_session(graph)
        for inputs, expected in zip(examples, outputs, strict=True):
            actual = session.run(list(expected), {name: value.numpy() for name, value in inputs.items()})
            for array, tensor in zip(actual, expected.values(), strict=True):
                _validate_output(array, tensor.numpy(), FLOAT_TOLERANCE)
        return graph


@contextmanager
def _explain_export_errors(part: str) -> Iterator[None]:
    try:
        # Tracing warns about every shape that it treats as a constant, and validation detects the harmful cases.
        with warnings.catch_warnings(), torch.inference_mode(False), torch.no_grad():
            warnings.simplefilter("ignore")
            yield
    except Exception as error:  # The exporter and the runtime raise many types, with no common base.
        # The exporter appends the full graph to its messages, so only the first line is quoted.
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise OnnxExportError(f'Cannot export the {part} to ONNX. Use `backend="torch"`. Reason: {reason}') from error


def make_random_input_ids(config: Any, batch_size: int, length: int) -> np.ndarray:
    """Return reproducible random token ids, shortened if the encoder has too few positions."""
    if (num_positions := getattr(config, "max_position_embeddings", None) or 0) > 0:
        # RoBERTa and MPNet reserve two positions.
        length = min(length, num_positions - 2)
    ids = np.random.default_rng(0).integers(config.vocab_size, size=(batch_size, length), dtype=np.int64)
    # RoBERTa assigns no position to a padding token, which a real sequence never contains.
    if isinstance(pad_token_id := getattr(config, "pad_token_id", None), int):
        ids[ids == pad_token_id] = (pad_token_id + 1) % config.vocab_size
    for position, name in ((0, "bos_token_id"), (-1, "eos_token_id")):
        token_id = getattr(config, name, None)
        if isinstance(token_id, int) and 0 <= token_id < config.vocab_size:
            ids[:, position] = token_id
    return ids


def _make_outlier_probe(config: Any) -> np.ndarray:
    """Return token ids that produce the largest activations, which occur at the special tokens."""
    ids = make_random_input_ids(config, batch_size=20, length=16)
    # BERT's config does not name its special tokens, but they are among the first ids of the vocabulary.
    first_ids = ids[:10, 1:-1]
    first_ids[:] = np.arange(first_ids.size).reshape(first_ids.shape) % config.vocab_size
    return ids


def _copy_for_tracing(encoder: nn.Module) -> nn.Module:
    """Copy the modules and the config. Weights that are already float32 on the CPU share their memory."""
    weights = {
        id(weight): nn.Parameter(weight.detach().to("cpu", torch.float32), requires_grad=False)
        for weight in encoder.parameters()
    }
    clone: Any = copy.deepcopy(encoder, weights).to("cpu", torch.float32)
    # Other attention implementations export extra masking and scaling steps, or do not export at all.
    clone.set_attn_implementation("eager")
    return clone


def _trace_graph(module: nn.Module, inputs: Mapping[str, Tensor], output_names: list[str]) -> bytes:
    """Trace `module`. Every input dimension is variable, except the last one of a floating-point input."""
    buffer: Any = io.BytesIO()
    axes = {
        name: {axis: f"{name}_{axis}" for axis in range(value.ndim - value.is_floating_point())}
        for name, value in inputs.items()
    }
    # The TorchScript exporter is several times faster than the newer one, and needs no onnxscript.
    torch.onnx.export(
        module,
        tuple(inputs.values()),
        buffer,
        dynamo=False,
        opset_version=OPSET,
        input_names=list(inputs),
        output_names=output_names,
        dynamic_axes=axes,
    )
    return buffer.getvalue()


def _validate_encoder(model: onnx.ModelProto, cases: list[tuple[Any, np.ndarray]], tolerance: float) -> None:
    session = open_session(model.SerializeToString())
    for sequences, expected in cases:
        _validate_output(run_encoder_session(session, sequences), expected, tolerance)


def _validate_output(actual: np.ndarray, expected: np.ndarray, tolerance: float) -> None:
    if actual.shape != expected.shape:
        raise InvalidValueError(f"the exported graph returns the shape {actual.shape} instead of {expected.shape}")
    error = np.linalg.norm(actual - expected) / (np.linalg.norm(expected) or 1)
    if np.isnan(error) or error > tolerance:
        raise InvalidValueError(f"the graph differs from PyTorch by {error:.2%}, above the limit of {tolerance:.1%}")
