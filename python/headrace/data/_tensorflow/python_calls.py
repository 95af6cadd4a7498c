"""Has `numpy_function`, `py_function` and `from_generator` call their functions from here."""

import inspect
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._errors import UnimplementedError
from .._callbacks import CALL_OP, Callback, in_python
from .._forms import form_of, per_component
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


def _numpy_call(function: Callable[..., Any], count: int, *arrays: Any) -> Sequence[Any]:
    return _as_list(function(*arrays), count)


def _eager_call(function: Callable[..., Any], inputs: list[Any], outputs: list[Any]) -> Call:
    tf = tensorflow()

    def as_array(result: Any, dtype: Any) -> Any:
        if result is None:
            return 0.0  # as TensorFlow has it for a function that returns nothing
        is_ready = (
            isinstance(result, np.ndarray | np.generic) and result.dtype == dtype.as_numpy_dtype
        )
        return result if is_ready else as_numpy(tf.convert_to_tensor(result, dtype))

    def call(*arrays: Any) -> Sequence[Any]:
        results = _as_list(function(*map(tf.constant, arrays, inputs)), len(outputs))
        return list(map(as_array, results, outputs))

    return call


def _generator_call(function: Callable[..., Any]) -> tuple[Call, list[Any]] | None:
    """TensorFlow flattens and checks each item of a generator, which takes far longer than most
    generators do. This converts it likewise, and leaves the checks to the kernel.
    """
    is_next = getattr(function, "__qualname__", "").endswith("next_fn.<locals>.generator_py_func")
    closure = inspect.getclosurevars(function).nonlocals if is_next else {}
    needed = "generator_state", "output_types", "flattened_types", "flattened_shapes"
    if not all(name in closure for name in needed):
        return None
    state, structure, dtypes, shapes = (closure[name] for name in needed)
    form = form_of(structure)
    targets = [None if dtype == "string" else dtype.as_numpy_dtype for dtype in dtypes]

    def as_array(item: Any, dtype: Any) -> Any:
        return item if dtype is None else np.asarray(item, dtype)

    def call(identity: Any) -> Sequence[Any]:
        item = next(state.get_iterator(identity))
        return list(map(as_array, per_component(form, item, "an item of the generator"), targets))

    return call, [shape.as_proto() for shape in shapes]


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
    call, shapes = _generator_call(function) or (partial(_numpy_call, function, len(outputs)), [])
    if is_eager:
        dtypes = ([tf.as_dtype(dtype) for dtype in side] for side in (inputs, outputs))
        call = _eager_call(function, *dtypes)
    callback = in_python(call, function)
    if re.search("_from_generator|_GeneratorState", getattr(function, "__qualname__", "")):
        callback.label, callback.needs_tensorflow = "a generator", True
    callback.needs_tensorflow |= is_eager
    make_call(node, callback, inputs, outputs, shapes)
    return callback


def adopt_python_calls(definition: Definition) -> list[Callback]:
    nodes = definition.inside(definition.upstream(OUTPUT))
    return [_adopt(node) for node in list(nodes) if node.op in PYTHON_OPS]
