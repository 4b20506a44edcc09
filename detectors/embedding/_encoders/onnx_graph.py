"""Builds a transformer for ONNX Runtime straight from its weights, with no need for torch."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from detectors.arrays import Floats

Layer = tuple[Floats, Floats]
"""Weights and biases."""

_FUSED = "com.microsoft"
_LARGEST_WEIGHT = 63
"""Seven bits: AVX2 adds pairs of products in 16 bits, and eight would overflow them."""
_DEEPEST_GELU = np.float32(0.17)


class Graph:
    """Each method adds operators, and returns the name of their result.

    With `quantize`, a linear layer multiplies in 8-bit integers, scaled to the range of its whole
    input. So give a session one item at a time, or an item's result depends on its neighbours.
    """

    def __init__(self, quantize: bool) -> None:
        self._quantize = quantize
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def add(self, operator: str, *inputs: Any, domain: str = "", **attributes: Any) -> str:
        """An input is the name of a value, or an array."""
        result = f"value{len(self._nodes)}"
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self._nodes.append(helper.make_node(operator, names, [result], domain=domain, **attributes))
        return result

    def linear(self, value: str, layer: Layer) -> str:
        return self._product(value, *layer)

    def feed_forward(self, value: str, widen: Layer, narrow: Layer) -> str:
        """Two linear layers around a GELU.

        A few tokens are far larger here than the rest, which one integer scale would round away:
        MPNet's vectors keep a cosine of .89 to exact ones. With each token scaled it is .99.
        """
        widened = self._product_by_token(value, self.add("Abs", value), widen[0])
        active = self.add("BiasGelu", widened, widen[1], domain=_FUSED)
        return self.add("Add", self._product_by_token(active, active, narrow[0]), narrow[1])

    def _product(self, value: str, weights: Floats, biases: Floats | None = None) -> str:
        if not self._quantize:
            product = self.add("MatMul", value, weights.T)
            return product if biases is None else self.add("Add", product, biases)
        scales = np.maximum(np.abs(weights).max(axis=1), 1e-12) / _LARGEST_WEIGHT
        whole = np.rint(weights.T / scales).astype(np.int8)
        offsets = "" if biases is None else biases
        return self.add("DynamicQuantizeMatMul", value, whole, scales, "", offsets, domain=_FUSED)

    def _product_by_token(self, value: str, sizes: str, weights: Floats) -> str:
        if not self._quantize:
            return self._product(value, weights)
        largest = self.add("Add", self.add("ReduceMax", sizes, axes=[-1]), 2 * _DEEPEST_GELU)
        scaled = self.add("Mul", value, self.add("Reciprocal", largest))
        return self.add("Mul", self._product(scaled, weights), largest)

    def normalise(self, value: str, layer: Layer, epsilon: float) -> str:
        return self.add("LayerNormalization", value, *layer, epsilon=epsilon)

    def attend(self, query: str, key: str, value: str, heads: int, bias: str = "") -> str:
        inputs = (query, key, value, "", "", bias) if bias else (query, key, value)
        return self.add("MultiHeadAttention", *inputs, domain=_FUSED, num_heads=heads)

    def session(self, inputs: dict[str, list[int | str]], output: str) -> Any:
        graph = helper.make_graph(
            self._nodes,
            "encoder",
            [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in inputs.items()],
            [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)],
            self._constants,
        )
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
        model = helper.make_model(graph, opset_imports=versions, ir_version=9)
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # It would keep one plan for each length of input.
        # The graph is fused already, and the optimiser's SkipLayerNormalization is slower.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        return onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )

    def _constant(self, array: Any) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.ascontiguousarray(array), name))
        return name


def map_on_cores(encode: Callable[[Any], Floats], items: Sequence[Any]) -> list[Floats]:
    """One item to a thread, on as many as ``OMP_NUM_THREADS`` allows: by default up to eight."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    threads = min(int(asked) if asked.isdigit() else min(os.cpu_count() or 1, 8), len(items))
    if threads <= 1:
        return list(map(encode, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(encode, items))
