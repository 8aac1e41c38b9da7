"""Write an ONNX graph one operator at a time, with NumPy arrays as its constants."""

from importlib.metadata import version
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from confide.support.errors import ConfideError
from confide.support.extras import require

_ML_DOMAIN, _ML_OPERATORS = "ai.onnx.ml", ("LabelEncoder", "TreeEnsemble")
_OPSETS = {"": 21, _ML_DOMAIN: 5}
_IR_VERSION = 10  # the one that goes with these opsets; ONNX Runtime lags behind onnx's own default
_MOST_BYTES = 2**31 - 1  # of any protobuf message


class Graph:
    """Tensors go by their names. The first axis of every input and output counts rows."""

    def __init__(self) -> None:
        self._onnx = require("onnx")
        self._graph = self._onnx.GraphProto(name="confide")

    def input(self, name: str, dtype: DTypeLike, width: int) -> str:
        self._graph.input.append(self._declare(name, dtype, (width,)))
        return name

    def output(self, name: str, tensor: str, dtype: DTypeLike, shape: tuple[int, ...]) -> None:
        self._graph.node.append(self._onnx.helper.make_node("Identity", [tensor], [name]))
        self._graph.output.append(self._declare(name, dtype, shape))

    def constant(self, array: np.ndarray) -> str:
        name = f"constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(self._onnx.numpy_helper.from_array(array, name))
        return name

    def op(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        return self.op_with_outputs(operator, 1, *inputs, **attributes)[0]

    def op_with_outputs(
        self, operator: str, count: int, *inputs: str | np.ndarray, **attributes: Any
    ) -> list[str]:
        outputs = [f"{operator}_{len(self._graph.node)}_{place}" for place in range(count)]
        names = [tensor if isinstance(tensor, str) else self.constant(tensor) for tensor in inputs]
        node = self._graph.node.add(op_type=operator, input=names, output=outputs)
        node.domain = _ML_DOMAIN if operator in _ML_OPERATORS else ""
        node.attribute.extend(self._attribute(name, value) for name, value in attributes.items())
        return outputs

    def cast(self, tensor: str, dtype: DTypeLike) -> str:
        return self.op("Cast", tensor, to=self._type(dtype))

    def serialize(self, metadata: dict[str, str]) -> bytes:
        helper = self._onnx.helper
        opsets = [helper.make_opsetid(domain, number) for domain, number in _OPSETS.items()]
        model = helper.make_model(self._graph, opset_imports=opsets, ir_version=_IR_VERSION)
        model.producer_name, model.producer_version = "confide", version("confide")
        helper.set_model_props(model, metadata)
        if model.ByteSize() > _MOST_BYTES:
            raise ConfideError("The model would pass ONNX's limit of 2 GB. Fit fewer or smaller trees.")
        return model.SerializeToString()

    def _attribute(self, name: str, value: Any) -> Any:
        if isinstance(value, list) and type(value[0]) is int:  # make_attribute would test each of millions
            return self._onnx.AttributeProto(name=name, type=self._onnx.AttributeProto.INTS, ints=value)
        is_array = isinstance(value, np.ndarray)
        return self._onnx.helper.make_attribute(
            name, self._onnx.numpy_helper.from_array(value) if is_array else value
        )

    def _declare(self, name: str, dtype: DTypeLike, shape: tuple[int, ...]) -> Any:
        return self._onnx.helper.make_tensor_value_info(name, self._type(dtype), ["rows", *shape])

    def _type(self, dtype: DTypeLike) -> int:
        return self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
