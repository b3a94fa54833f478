"""Construction of ONNX graphs, node by node."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET = 20
CONTRIB_DOMAIN = "com.microsoft"


class GraphWriter:
    """Appends nodes and constants to `graph`, and returns the names of their values, which start with `prefix`."""

    def __init__(self, graph: onnx.GraphProto, prefix: str) -> None:
        self.graph = graph
        self._prefix = prefix
        self._value_count = 0

    def add_constant(self, value: Any) -> str:
        name = self.make_name()
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def add_node(self, op_type: str, *inputs: str, output: str | None = None, **attributes: Any) -> str:
        output = output or self.make_name()
        self.graph.node.append(helper.make_node(op_type, inputs, [output], **attributes))
        return output

    def make_name(self) -> str:
        self._value_count += 1
        return f"{self._prefix}/{self._value_count}"
