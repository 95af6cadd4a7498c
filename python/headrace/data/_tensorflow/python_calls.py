"""Has `numpy_function`, `py_function` and `from_generator` call their functions from here."""

import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._errors import UnimplementedError
from .._callbacks import CALL_OP, Callback, in_python
from .definition import OUTPUT, Definition, become, declare
from .module import as_numpy, tensorflow

PYTHON_OPS = ("PyFunc", "PyFuncStateless", "EagerPyFunc")

Call = Callable[..., Sequence[Any]]


def make_call(
    node: Any, callback: Callback, inputs: list[int], outputs: list[int], shapes: Sequence[Any] = ()
) -> None:
    """Turns the node into a call of the callback, with these dtypes."""
    become(node, CALL_OP, list(node.input))
    node.attr["token"].s = callback.token.encode()
    node.attr["Tin"].list.SetInParent()
    node.attr["Tin"].list.type.extend(inputs)
    declare(node, outputs, shapes or [tensorflow().TensorShape(None).as_proto()] * len(outputs))


def _as_list(results: Any, count: int) -> Sequence[Any]:
    if count == 0 and results is None:
        return []
    return results if isinstance(results, list | tuple) else [results]


def _numpy_call(function: Callable[..., Any], count: int) -> Call:
    return lambda *arrays: _as_list(function(*arrays), count)


def _eager_call(function: Callable[..., Any], inputs: list[Any], outputs: list[Any]) -> Call:
    tf = tensorflow()

    def as_array(result: Any, dtype: Any) -> Any:
        if result is None:
            return 0.0  # as TensorFlow has it for a function that returns nothing
        is_ready = isinstance(result, np.ndarray | np.generic)
        return result if is_ready else as_numpy(tf.convert_to_tensor(result, dtype))

    def call(*arrays: Any) -> Sequence[Any]:
        results = _as_list(function(*map(tf.constant, arrays, inputs)), len(outputs))
        return list(map(as_array, results, outputs))

    return call


def _generator_call(function: Callable[..., Any]) -> tuple[Call, list[Any]] | None:
    """TensorFlow makes a tensor of each item and checks it, which takes longer than most generators
    do. For plain tensors this only flattens the item, and the kernel checks it.
    """
    is_next = getattr(function, "__qualname__", "").endswith("next_fn.<locals>.generator_py_func")
    closure = inspect.getclosurevars(function).nonlocals if is_next else {}
    if not {"generator_state", "output_signature"} <= closure.keys():
        return None
    tf, nest = tensorflow(), tensorflow("python.data.util.nest")
    state, signature = closure["generator_state"], closure["output_signature"]
    specs = nest.flatten(signature)
    if not all(type(spec) is tf.TensorSpec for spec in specs):
        return None
    is_flat = isinstance(signature, tuple) and signature == tuple(specs)

    def as_array(item: Any, spec: Any) -> Any:
        is_ready = (
            isinstance(item, np.ndarray | np.generic) and item.dtype == spec.dtype.as_numpy_dtype
        )
        is_plain = isinstance(item, int | float | bytes | str) and not spec.dtype.is_bool
        return item if is_ready or is_plain else tf.convert_to_tensor(item, spec.dtype).numpy()

    def call(identity: Any) -> Sequence[Any]:
        item = next(state.get_iterator(identity))
        if signature is specs[0]:
            return [as_array(item, signature)]
        if not (is_flat and type(item) is tuple and len(item) == len(specs)):
            item = nest.flatten_up_to(signature, item)
        return list(map(as_array, item, specs))

    return call, [spec.shape.as_proto() for spec in specs]


def _adopt(node: Any) -> Callback:
    tf = tensorflow()
    registered = tensorflow("python.ops.script_ops")._py_funcs.get(node.attr["token"].s.decode())
    if registered is None:
        raise UnimplementedError(f"TensorFlow has dropped the Python function of '{node.name}'")
    inputs, outputs = (list(node.attr[name].list.type) for name in ("Tin", "Tout"))
    is_eager = node.op == "EagerPyFunc"
    # What wraps it only keeps AutoGraph away, which is not at work here.
    function = registered._func if is_eager else registered
    function = inspect.getclosurevars(function).nonlocals.get("func", function)
    call, shapes = _numpy_call(function, len(outputs)), list[Any]()
    if is_eager:
        dtypes = ([tf.as_dtype(dtype) for dtype in side] for side in (inputs, outputs))
        call, shapes = _generator_call(function) or (_eager_call(function, *dtypes), shapes)
    callback = in_python(call, function)
    if re.search("_from_generator|_GeneratorState", getattr(function, "__qualname__", "")):
        callback.label = "a generator"
    make_call(node, callback, inputs, outputs, shapes)
    return callback


def adopt_python_calls(definition: Definition) -> list[Callback]:
    nodes = definition.inside(definition.upstream(OUTPUT))
    return [_adopt(node) for node in list(nodes) if node.op in PYTHON_OPS]
