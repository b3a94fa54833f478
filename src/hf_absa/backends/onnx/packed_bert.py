"""The graph of a BERT or RoBERTa encoder for concatenated sequences of different lengths, without padding.

The linear layers process all tokens as one matrix, and the query, key and value are one product. Attention runs once
per group of sequences of equal length, so its shapes, and therefore its rounding, do not depend on the other sequences.
"""

from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper
from torch import nn

from hf_absa.backends.onnx.graph_writer import CONTRIB_DOMAIN, OPSET, GraphWriter

#: For each supported class, whether its position ids start after `pad_token_id`.
_HAS_POSITION_OFFSET = {"BertModel": False, "RobertaModel": True, "XLMRobertaModel": True, "CamembertModel": True}


def is_supported(encoder: Any) -> bool:
    """Return whether `encoder` has a supported class and activation, and only `transformers` and PyTorch modules."""
    packages = {type(module).__module__.partition(".")[0] for module in encoder.modules()}
    is_standard = type(encoder).__name__ in _HAS_POSITION_OFFSET and packages == {"transformers", "torch"}
    return is_standard and encoder.config.hidden_act == "gelu" and not encoder.config.is_decoder


def build_packed_graph(encoder: Any, is_approximate: bool) -> onnx.ModelProto:
    """Return a float32 graph to `last_hidden_state`, `[tokens, width]`. `pack_sequences` returns its inputs.

    With `is_approximate`, the word embeddings are stored in float16, and GELU uses its tanh approximation. Both errors
    are far below that of int8.
    """
    shapes: dict[str, Any] = {"input_ids": ["tokens"], "position_ids": ["tokens"], "groups": ["groups", 3]}
    inputs = [helper.make_tensor_value_info(name, TensorProto.INT64, shape) for name, shape in shapes.items()]
    output = helper.make_tensor_value_info("last_hidden_state", TensorProto.FLOAT, None)
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(CONTRIB_DOMAIN, 1)]
    ir_version = helper.find_min_ir_version_for(opsets[:1])
    model = helper.make_model(
        helper.make_graph([], "bert", inputs, [output]), opset_imports=opsets, ir_version=ir_version
    )
    writer = GraphWriter(model.graph, "bert")

    states = _write_embeddings(writer, encoder, np.float16 if is_approximate else np.float32)
    for layer in encoder.encoder.layer:
        context = _write_attention(writer, states, layer.attention.self)
        states = _write_residual_output(writer, context, states, layer.attention.output)
        product, bias = _write_linear(writer, states, layer.intermediate.dense)
        activation = writer.add_node("FastGelu" if is_approximate else "BiasGelu", product, bias, domain=CONTRIB_DOMAIN)
        states = _write_residual_output(writer, activation, states, layer.output)
    model.graph.node[-1].output[0] = output.name
    return model


def _to_array(weight: torch.Tensor) -> np.ndarray:
    return weight.detach().numpy()


def _write_embeddings(writer: GraphWriter, encoder: Any, dtype: type) -> str:
    embeddings = encoder.embeddings
    table = writer.add_constant(_to_array(embeddings.word_embeddings.weight).astype(dtype))
    words = writer.add_node("Cast", writer.add_node("Gather", table, "input_ids"), to=TensorProto.FLOAT)
    offset = encoder.config.pad_token_id + 1 if _HAS_POSITION_OFFSET[type(encoder).__name__] else 0
    position_table = embeddings.position_embeddings.weight[offset:] + embeddings.token_type_embeddings.weight[0]
    positions = writer.add_node("Gather", writer.add_constant(_to_array(position_table)), "position_ids")
    return _write_layer_norm(writer, writer.add_node("Add", words, positions), embeddings.LayerNorm)


def _write_linear(writer: GraphWriter, states: str, *layers: nn.Linear) -> tuple[str, str]:
    """Return the product of `states` with the concatenated weights of `layers`, and their bias, which is not added."""
    weight = writer.add_constant(np.concatenate([_to_array(layer.weight) for layer in layers]).T)
    bias = writer.add_constant(np.concatenate([_to_array(layer.bias) for layer in layers]))
    return writer.add_node("MatMul", states, weight), bias


def _write_layer_norm(writer: GraphWriter, states: str, norm: nn.LayerNorm) -> str:
    weight, bias = (writer.add_constant(_to_array(parameter)) for parameter in (norm.weight, norm.bias))
    return writer.add_node("LayerNormalization", states, weight, bias, epsilon=norm.eps)


def _write_residual_output(writer: GraphWriter, states: str, residual: str, output: Any) -> str:
    total = writer.add_node("Add", writer.add_node("Add", *_write_linear(writer, states, output.dense)), residual)
    return _write_layer_norm(writer, total, output.LayerNorm)


def _write_attention(writer: GraphWriter, states: str, attention: Any) -> str:
    product, bias = _write_linear(writer, states, attention.query, attention.key, attention.value)
    body = _build_attention_loop_body(writer.make_name(), product, bias, attention)
    group_count = writer.add_node("Squeeze", writer.add_node("Shape", "groups", end=1))
    no_contexts = writer.add_node("SequenceEmpty", dtype=TensorProto.FLOAT)
    contexts = writer.add_node("Loop", group_count, "", no_contexts, body=body)
    return writer.add_node("ConcatFromSequence", contexts, axis=0)


def _build_attention_loop_body(prefix: str, product: str, bias: str, attention: Any) -> onnx.GraphProto:
    """Return a graph that appends one group's attention output `[tokens, width]` to a sequence of tensors."""
    index, condition, contexts = (f"{prefix}/{name}" for name in ("index", "condition", "contexts"))
    inputs = [
        helper.make_tensor_value_info(index, TensorProto.INT64, []),
        helper.make_tensor_value_info(condition, TensorProto.BOOL, []),
        helper.make_tensor_sequence_value_info(contexts, TensorProto.FLOAT, None),
    ]
    writer = GraphWriter(helper.make_graph([], prefix, inputs, []), prefix)
    add_node, add_constant, width = writer.add_node, writer.add_constant, attention.all_head_size

    def concatenate(*parts: str | int) -> str:
        return add_node("Concat", *(add_constant([part]) if isinstance(part, int) else part for part in parts), axis=0)

    group = add_node("Gather", "groups", index)
    start, end, length = (add_node("Gather", group, add_constant([column])) for column in range(3))
    shape, projections = concatenate(-1, length, width), []
    for offset in range(0, 3 * width, width):
        rows = add_node("Slice", product, concatenate(start, offset), concatenate(end, offset + width))
        projections.append(add_node("Reshape", rows, shape))
    head_count = attention.num_attention_heads
    context = add_node("MultiHeadAttention", *projections, bias, num_heads=head_count, domain=CONTRIB_DOMAIN)
    extended = add_node("SequenceInsert", contexts, add_node("Reshape", context, add_constant([-1, width])))
    writer.graph.output.append(helper.make_tensor_value_info(add_node("Identity", condition), TensorProto.BOOL, []))
    writer.graph.output.append(helper.make_tensor_sequence_value_info(extended, TensorProto.FLOAT, None))
    return writer.graph
