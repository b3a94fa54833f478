"""Rewrite the linear layers of an ONNX graph as int8 products with one activation scale per token.

ONNX Runtime's dynamic quantisation takes one activation scale from the entire batch, so a sentence's result depends on
the other sentences. Here `x @ W` becomes

    (round(x' / t) @ round(W' / c)) * t * c,    x' = x / s,    W' = s[:, None] * W

with one scale `t` per token, computed at run time, and one scale `c` per output channel. The factors `s` move outliers
from the activations' channels into the weights, as in SmoothQuant (Xiao et al., 2023).
"""

from collections import defaultdict

import numpy as np
import onnx
from onnx import helper, numpy_helper

from hf_absa.backends.onnx.graph_writer import CONTRIB_DOMAIN, GraphWriter
from hf_absa.backends.onnx.session import open_session

INT8_LIMIT = 127
UINT8_ZERO = 128
EPSILON = 1e-12


def quantize_graph(model: onnx.ModelProto, probe: dict[str, np.ndarray]) -> None:
    """Quantise, in place, every product of an activation and a constant matrix.

    Args:
        model: A float32 graph.
        probe: Inputs that reveal the outlier channels. They set no clipping range, so random tokens suffice.
    """
    graph = model.graph
    matrices = {tensor.name: tensor for tensor in graph.initializer if len(tensor.dims) == 2}
    nodes = [onnx.NodeProto.FromString(node.SerializeToString()) for node in graph.node]
    # Query, key and value read the same activation, which is quantised once for all three.
    layers_by_input = defaultdict(list)
    for node in nodes:
        if _is_linear(node, matrices):
            layers_by_input[node.input[0]].append(node)
    peaks = _measure_channel_peaks(model, list(layers_by_input), probe)

    del graph.node[:]
    writer = GraphWriter(graph, "int8")
    for node in nodes:
        if not _is_linear(node, matrices):
            graph.node.append(node)
        elif layers := layers_by_input.pop(node.input[0], None):
            weights = [numpy_helper.to_array(matrices[layer.input[1]]) for layer in layers]
            smoothing = _compute_smoothing_factors(peaks[node.input[0]], weights)
            tokens, token_scales = _write_token_quantizer(writer, node.input[0], smoothing, is_matrix="groups" in probe)
            for layer, weight in zip(layers, weights, strict=True):
                product = _write_product(writer, tokens, weight * smoothing[:, None])
                writer.add_node("Mul", product, token_scales, output=layer.output[0])

    unused = matrices.keys() - {name for node in graph.node for name in node.input}
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name in unused:
            del graph.initializer[index]
    if all(opset.domain != CONTRIB_DOMAIN for opset in model.opset_import):
        model.opset_import.append(helper.make_opsetid(CONTRIB_DOMAIN, 1))


def _is_linear(node: onnx.NodeProto, matrices: dict[str, onnx.TensorProto]) -> bool:
    return node.op_type == "MatMul" and node.input[1] in matrices


def _measure_channel_peaks(
    model: onnx.ModelProto, names: list[str], probe: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Return the largest magnitude that each channel of the named activations reaches on the probe."""
    num_outputs = len(model.graph.output)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    activations = open_session(model.SerializeToString()).run(names, probe) if names else []
    del model.graph.output[num_outputs:]
    return {
        name: np.abs(values).reshape(-1, values.shape[-1]).max(axis=0)
        for name, values in zip(names, activations, strict=True)
    }


def _compute_smoothing_factors(peaks: np.ndarray, weights: list[np.ndarray]) -> np.ndarray:
    """Return the factor per input channel that gives its activations and its weights the same range."""
    # A channel with a low peak on the probe may have a high one on real text, so the median is the lower bound.
    peaks = np.maximum(peaks, max(float(np.median(peaks)), EPSILON))
    weight_peaks = np.max([np.abs(weight).max(axis=1) for weight in weights], axis=0)
    return np.sqrt(peaks / np.maximum(weight_peaks, EPSILON))


def _write_token_quantizer(
    writer: GraphWriter, activation: str, smoothing: np.ndarray, is_matrix: bool
) -> tuple[str, str]:
    """Write nodes that give the smoothed activation as uint8, `[..., width]`, and its scales, `[..., 1]`."""
    add_node, add_constant = writer.add_node, writer.add_constant
    smoothed, last_axis = add_node("Mul", activation, add_constant(1 / smoothing)), add_constant([-1])
    maximum, minimum = (add_node(op_type, smoothed, last_axis) for op_type in ("ReduceMax", "ReduceMin"))
    peak = add_node("Max", maximum, add_node("Neg", minimum), add_constant(np.float32(EPSILON)))
    scales, zero_point = add_node("Div", peak, add_constant(np.float32(INT8_LIMIT))), add_constant(np.uint8(UINT8_ZERO))
    if not is_matrix:
        scaled = add_node("Div", smoothed, scales)
        return add_node("QuantizeLinear", scaled, add_constant(np.float32(1)), zero_point), scales
    # With one token per row, a single pass scales and rounds.
    row_scales = add_node("Reshape", scales, last_axis)
    zero_points = add_node("Expand", zero_point, add_node("Shape", row_scales))
    return add_node("QuantizeLinear", smoothed, row_scales, zero_points, axis=0), scales


def quantize_weight(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `weight`, `[in, out]`, as int8, and the scale of each output channel.

    On x86 without VNNI, the kernel adds the products of rows 2i and 2i + 1 in 16 bits. That sum cannot saturate if the
    two weights add up to at most 128 in magnitude, which loses less precision than limiting each to 7 bits.
    """
    pair_sums = np.add.reduceat(weight, np.arange(0, len(weight), 2))
    peaks = np.maximum(np.abs(weight).max(axis=0), np.abs(pair_sums).max(axis=0))
    scales = np.maximum(peaks, EPSILON) / INT8_LIMIT
    return np.rint(weight / scales).astype(np.int8), scales


def _write_product(writer: GraphWriter, tokens: str, weight: np.ndarray) -> str:
    """Write the float32 product of uint8 tokens and `weight`, `[in, out]`."""
    levels, scales = quantize_weight(weight)
    constants = map(writer.add_constant, (levels, np.float32(1), scales, np.uint8(UINT8_ZERO)))
    return writer.add_node("MatMulIntegerToFloat", tokens, *constants, domain=CONTRIB_DOMAIN)
