"""Edits a LiteRT network in memory, to make it quicker. The makers' files stay as they are."""

import copy
from collections.abc import Iterable
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as tflite

_OP = tflite.BuiltinOperator


class Graph:
    """LiteRT works out the shapes of the layers' outputs anew when it loads the result."""

    def __init__(self, data: bytes) -> None:
        self._model = tflite.ModelT.InitFromPackedBuf(data, 0)
        self._model.signatureDefs = None
        self._graph = self._model.subgraphs[0]

    def keep_outputs(self, count: int) -> None:
        self._graph.outputs = self._graph.outputs[:count]
        self._graph.operators = self._needed_for(self._graph.outputs)

    def skip_last_doubling(self) -> None:
        """What follows it then works at half the size."""
        doubling = self._of_kind(_OP.RESIZE_BILINEAR)[-1]
        self._reroute(doubling.outputs[0], doubling.inputs[0])

    def shrink(self, side: int) -> None:
        """Makes it take smaller pictures, whose side is a multiple of 32. Its cost falls with their area."""
        picture = self._graph.tensors[self._graph.inputs[0]]
        for op in self._of_kind(_OP.RESIZE_BILINEAR):
            op.inputs = [op.inputs[0], self._add_constant(self._shape(op.outputs[0])[1:3] * side // picture.shape[1])]
        picture.shape, picture.shapeSignature = [1, side, side, picture.shape[3]], None

    def enlarge_before_pooling(self) -> None:
        """After `shrink`: layers that pool a fixed number of cells into one get as many as before."""
        graph, small = self._graph, self._of_kind(_OP.MAX_POOL_2D)[0].inputs[0]
        large, resize = len(graph.tensors), copy.copy(self._of_kind(_OP.RESIZE_BILINEAR)[0])
        graph.tensors.append(copy.copy(graph.tensors[small]))
        self._reroute(small, large)
        resize.inputs, resize.outputs = [small, self._add_constant(self._shape(small)[1:3])], [large]
        graph.operators.insert(next(n for n, op in enumerate(graph.operators) if large in op.inputs), resize)

    def pack(self) -> bytes:
        self._graph.operators = self._needed_for(self._graph.outputs)
        builder = flatbuffers.Builder()
        builder.Finish(self._model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())

    def _of_kind(self, kind: int) -> list[Any]:
        kinds = [max(code.builtinCode, code.deprecatedBuiltinCode) for code in self._model.operatorCodes]
        return [op for op in self._graph.operators if kinds[op.opcodeIndex] == kind]

    def _shape(self, tensor: int) -> np.ndarray:
        """As the makers stored it."""
        return np.array(self._graph.tensors[tensor].shape)

    def _reroute(self, old: int, new: int) -> None:
        for op in self._graph.operators:
            op.inputs = [new if each == old else each for each in op.inputs]

    def _needed_for(self, tensors: Iterable[int]) -> list[Any]:
        needed, kept = set(tensors), []
        for op in reversed(self._graph.operators):
            if needed.intersection(op.outputs):
                needed.update(op.inputs)
                kept.append(op)
        return kept[::-1]

    def _add_constant(self, values: np.ndarray) -> int:
        tensor, buffer = tflite.TensorT(), tflite.BufferT()
        tensor.shape, tensor.type, tensor.buffer = [len(values)], tflite.TensorType.INT32, len(self._model.buffers)
        buffer.data = list(values.astype("<i4").tobytes())
        self._model.buffers.append(buffer)
        self._graph.tensors.append(tensor)
        return len(self._graph.tensors) - 1
