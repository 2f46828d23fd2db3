"""An export's weights as 8-bit integers. The runtime restores them on loading, so only the file is smaller."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

FEWEST_VALUES = 2048  # smaller layers, such as the first and last, cost little and are the most sensitive


def store_weights_as_int8(graph: onnx.GraphProto) -> None:
    """Each output channel gets its own scale."""
    weight_names = {node.input[1] for node in graph.node if node.op_type in ("Conv", "Gemm")}
    for initializer in [own for own in graph.initializer if own.name in weight_names]:
        weights, name = numpy_helper.to_array(initializer), initializer.name
        if weights.size < FEWEST_VALUES:
            continue
        scales = np.abs(weights).max(tuple(range(1, weights.ndim)), keepdims=True).clip(1e-20) / np.float32(127)
        initializer.CopyFrom(numpy_helper.from_array(np.round(weights / scales).astype(np.int8), f"{name}.int8"))
        graph.initializer.append(numpy_helper.from_array(scales, f"{name}.scales"))
        graph.node.insert(0, helper.make_node("Mul", [f"{name}.steps", f"{name}.scales"], [name]))
        graph.node.insert(0, helper.make_node("Cast", [f"{name}.int8"], [f"{name}.steps"], to=onnx.TensorProto.FLOAT))
