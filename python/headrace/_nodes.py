"""Nodes and their outputs, to look at and to build on."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

from . import _attrs, _native, _terms
from ._arrays import as_array
from ._errors import InvalidArgumentError
from ._slicing import strided_slice
from ._tracing import innermost


class Node:
    """A node of a graph. Only graphs make these."""

    def __init__(self, handle: _native.Node) -> None:
        self._handle = handle

    @property
    def name(self) -> str:
        return self._handle.name

    @property
    def op(self) -> str:
        return self._handle.op

    @property
    def inputs(self) -> list[Value]:
        return [Value(*port) for port in self._handle.inputs]

    @property
    def control_inputs(self) -> list[Node]:
        return [Node(handle) for handle in self._handle.control_inputs]

    @property
    def consumers(self) -> list[Node]:
        """One for each data or control edge. In a pass, a fetch counts as a consumer."""
        return [Node(handle) for handle in self._handle.consumers]

    @property
    def outputs(self) -> list[Value]:
        return [Value(self._handle, port) for port in range(self._handle.output_count)]

    @property
    def attrs(self) -> dict[str, Any]:
        """A copy, defaults included. Dtypes and functions are given by their names."""
        return self._handle.attrs

    @property
    def device(self) -> str:
        return self._handle.device

    @property
    def origins(self) -> list[str]:
        """The nodes of the source graph that this one stands for."""
        return self._handle.origins or [self.name]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self._handle.address == other._handle.address

    def __hash__(self) -> int:
        return self._handle.address

    def __repr__(self) -> str:
        return f"<Node {self.name!r} {self.op}>"


def _operator(name: str, *, reflected: bool = False) -> Callable[[Value, Any], Value]:
    def apply(self: Value, other: Any) -> Value:
        operands = [other, self] if reflected else [self, other]
        if name == "RealDiv" and "int" in self.dtype:
            # As in TensorFlow, `/` on integers gives floats.
            wide = "float64" if self.dtype.endswith(("32", "64")) else "float32"
            operands = [x.astype(wide) if isinstance(x, Value) else x for x in operands]
        return add_node(self._handle.scope, name, operands).outputs[0]

    return apply


class Value:
    """An output of a node. Its operators add nodes, and so does `==`."""

    # Makes `array + value` call our reflected operator, not NumPy's.
    __array_ufunc__ = None

    def __init__(self, handle: _native.Node, port: int) -> None:
        self._handle = handle
        self.port = port

    @property
    def node(self) -> Node:
        return Node(self._handle)

    @property
    def name(self) -> str:
        """As in "node:0". A value of an ONNX model has its own name, with no port added."""
        if self.port == 0 and self._handle.scope.has_interface():
            return self._handle.name
        return f"{self._handle.name}:{self.port}"

    @property
    def dtype(self) -> str:
        return self._handle.dtype(self.port)

    @property
    def shape(self) -> tuple[int | None, ...] | None:
        """None for an unknown rank; otherwise None for each unknown dimension."""
        return self._handle.shape(self.port)

    @property
    def constant(self) -> Any:
        """The NumPy value of a Const, and None for any other node."""
        return self._handle.attrs["value"] if self._handle.op == "Const" else None

    def same_as(self, other: Value) -> bool:
        """Whether both are the one output. `==` would add an Equal node."""
        return self.node == other.node and self.port == other.port

    def astype(self, dtype: Any) -> Value:
        return add_node(self._handle.scope, "Cast", [self], {"DstT": dtype}).outputs[0]

    __add__, __radd__ = _operator("AddV2"), _operator("AddV2", reflected=True)
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", reflected=True)
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("RealDiv"), _operator("RealDiv", reflected=True)
    __floordiv__, __rfloordiv__ = _operator("FloorDiv"), _operator("FloorDiv", reflected=True)
    __mod__, __rmod__ = _operator("FloorMod"), _operator("FloorMod", reflected=True)
    __pow__, __rpow__ = _operator("Pow"), _operator("Pow", reflected=True)
    __matmul__, __rmatmul__ = _operator("MatMul"), _operator("MatMul", reflected=True)
    __and__, __rand__ = _operator("LogicalAnd"), _operator("LogicalAnd", reflected=True)
    __or__, __ror__ = _operator("LogicalOr"), _operator("LogicalOr", reflected=True)
    __lt__, __le__ = _operator("Less"), _operator("LessEqual")
    __gt__, __ge__ = _operator("Greater"), _operator("GreaterEqual")
    __eq__, __ne__ = _operator("Equal"), _operator("NotEqual")  # type: ignore[assignment]

    def __getitem__(self, subscript: Any) -> Value:
        indices, masks = strided_slice(subscript)
        return add_node(self._handle.scope, "StridedSlice", [self, *indices], masks).outputs[0]

    # Python would otherwise iterate by `__getitem__`, for ever.
    __iter__ = None

    def __neg__(self) -> Value:
        return add_node(self._handle.scope, "Neg", [self]).outputs[0]

    def __abs__(self) -> Value:
        return add_node(self._handle.scope, "Abs", [self]).outputs[0]

    def __invert__(self) -> Value:
        return add_node(self._handle.scope, "LogicalNot", [self]).outputs[0]

    def __bool__(self) -> NoReturn:
        raise TypeError(
            f"{self.name} has no value until it is run; "
            "use &, | and ~ for logic, and same_as to tell Values apart"
        )

    # By identity, so that a dict of feeds never has to call `==`.
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<Value {self.name!r} {self.dtype} {self.shape}>"


def constant_in(scope: _native.Scope, value: Any, dtype: str | None = None) -> Value:
    if isinstance(value, Value):
        return value
    if value is None:
        raise InvalidArgumentError("an input is None, as a size is where it is open")
    array = as_array(value, dtype, f"the constant {value!r:.40}")
    return add_node(scope, "Const", [], {"value": array}).outputs[0]


def ports_of(values: Iterable[Value]) -> list[tuple[_native.Node, int]]:
    return [(value._handle, value.port) for value in values]


def _shared_dtype(op_name: str, inputs: Sequence[Any]) -> str | None:
    """The dtype that plain numbers and arrays take among these inputs, if they must match."""
    if not (_native.is_elementwise(op_name) or op_name in ("MatMul", "BiasAdd", "AddN", "Pack")):
        return None
    operands = inputs[1:] if op_name == "SelectV2" else inputs
    return next((x.dtype for x in operands if isinstance(x, Value)), None)


def add_node(
    scope: _native.Scope,
    op_name: str,
    inputs: Sequence[Any],
    attrs: dict[str, Any] | None = None,
    name: str | None = None,
    after: Iterable[Node | Value] = (),
) -> Node:
    controls = [after] if isinstance(after, Node | Value) else list(after)
    if not all(isinstance(control, Node | Value) for control in controls):
        raise TypeError(f"`after` takes Nodes and Values, not {after!r:.60}")
    if not isinstance(name, str | None):
        raise TypeError(f"a node's name is a string, not {type(name).__name__}")
    if inputs:
        scope = innermost(scope)
    dtype = _shared_dtype(op_name, inputs)
    values = [
        constant_in(scope, x, None if op_name == "SelectV2" and index == 0 else dtype)
        for index, x in enumerate(inputs)
    ]
    tagged = {key: _attrs.tag_for(op_name, key, value) for key, value in (attrs or {}).items()}
    handles = [control._handle for control in controls]
    return Node(scope.add(op_name, ports_of(values), tagged, name or "", handles))


def result_of(node: Node) -> Any:
    outputs = node.outputs
    return node if not outputs else outputs[0] if len(outputs) == 1 else outputs


def op(
    op_name: str,
    /,
    *inputs: Any,
    name: str | None = None,
    after: Iterable[Node | Value] = (),
    **attrs: Any,
) -> Any:
    """Adds a node to the graph or function that its inputs are in: `hr.op("Sum", x, [0])`.

    Inputs that are not Values become constants. Returns the output, a list if there are several, or
    the Node if there is none.
    """
    if any(isinstance(x, _terms.Term) for x in inputs):
        return _terms.apply(op_name, inputs, attrs)
    first = next((x for x in inputs if isinstance(x, Value)), None)
    if first is None:
        raise InvalidArgumentError(f"no input of {op_name} is a Value; use Graph.op")
    return result_of(add_node(first._handle.scope, op_name, inputs, attrs, name, after))
