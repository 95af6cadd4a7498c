"""Ops defined in Python."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, overload

import numpy as np

from . import _attrs, _native, _nodes
from ._arrays import dtype_name
from ._definitions import record
from ._errors import Error, InvalidArgumentError
from ._nodes import Node, Value, constant_in, ports_of
from ._terms import Later, Parameter, Term, apply
from ._tracing import innermost

_Kind = inspect.Parameter


class TensorSpec(NamedTuple):
    """A dtype and a shape, in which None stands for an unknown size or rank."""

    dtype: Any
    shape: Iterable[int | None] | None


class Op:
    """What `composite` and `numpy_op` return. Calling it on Values adds a node."""

    def __init__(
        self, function: Callable[..., Any], name: str | None, describe: Callable[..., list[Any]]
    ) -> None:
        functools.update_wrapper(self, function)
        self._describe = describe  # gives an item for each output
        self.name = name or function.__name__
        if not (self.name.isascii() and self.name.isidentifier()):
            raise InvalidArgumentError(f"'{self.name}' cannot be the name of an op")
        self._signature = inspect.signature(function)
        self._inputs: list[str] = []
        self._attributes: dict[str, Any] = {}
        for parameter in self._signature.parameters.values():
            self._add_parameter(parameter)
        if not self._inputs:
            raise InvalidArgumentError(f"op '{self.name}' needs an input")

    def _add_parameter(self, parameter: inspect.Parameter) -> None:
        if parameter.kind == _Kind.VAR_POSITIONAL:
            self._inputs.append(f"{parameter.name}: *T{parameter.name}")
        elif parameter.kind == _Kind.VAR_KEYWORD:
            raise InvalidArgumentError(f"op '{self.name}' must name each of its attributes")
        elif parameter.kind == _Kind.KEYWORD_ONLY or parameter.default is not _Kind.empty:
            if parameter.default is None:
                raise InvalidArgumentError(f"attribute '{parameter.name}' cannot default to None")
            self._attributes[parameter.name] = parameter.default
        else:
            self._inputs.append(f"{parameter.name}: T{parameter.name}")

    def __call__(
        self, *args: Any, name: str | None = None, after: Iterable[Node | Value] = (), **kwargs: Any
    ) -> Any:
        inputs, attrs = [], {}
        for key, value in self._signature.bind(*args, **kwargs).arguments.items():
            if key in self._attributes:
                attrs[key] = value
            elif self._signature.parameters[key].kind == _Kind.VAR_POSITIONAL:
                inputs.extend(value)
            else:
                inputs.append(value)
        if any(isinstance(x, Term) for x in inputs):
            return apply(self.name, inputs, attrs, self._count_outputs(inputs, attrs))
        first = next((x for x in inputs if isinstance(x, Value)), None)
        if first is not None and "float" in first.dtype:
            scope = innermost(first._handle.scope)
            inputs = [constant_in(scope, x, first.dtype) if type(x) is float else x for x in inputs]
        return _nodes.op(self.name, *inputs, name=name, after=after, **attrs)

    def _keywords(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if missing := [key for key in self._attributes if key not in attrs]:
            raise InvalidArgumentError(f"attribute '{missing[0]}' is missing")
        return {key: _plain(attrs[key]) for key in self._attributes}

    def _count_outputs(self, inputs: list[Any], attrs: dict[str, Any]) -> int:
        """In a rule, where no node is made that would tell."""
        stand_ins = [Parameter(f"x{index}") for index in range(len(inputs))]
        given = {key: Later() if isinstance(x, Term) else x for key, x in attrs.items()}
        try:
            results = self._describe(*stand_ins, **{**self._attributes, **given})
        except (Error, TypeError, ValueError):  # it needs real shapes; most ops have one output
            return 1
        return len(results)

    def _register(self, add: Callable[..., None], *rules: Any) -> None:
        # Defining an op again, as a notebook does, replaces it. Built-in ops cannot be replaced.
        replaces = self.name in _attrs.python_ops
        defaults = {
            key: _attrs.tag_own(key, default)
            for key, default in self._attributes.items()
            if default is not _Kind.empty
        }
        add(self.name, ", ".join(self._inputs), defaults, *rules, replaces)
        _attrs.python_ops.add(self.name)


def _plain(attribute: Any) -> Any:
    if isinstance(attribute, list):
        return [_plain(item) for item in attribute]
    return float(attribute) if isinstance(attribute, np.float64) else attribute


def _several(results: Any) -> list[Any]:
    return list(results) if isinstance(results, list | tuple) else [results]


@overload
def composite(function: Callable[..., Any], /, *, name: str | None = None) -> Op: ...
@overload
def composite(*, name: str | None = None) -> Callable[[Callable[..., Any]], Op]: ...
def composite(function: Any = None, /, *, name: str | None = None) -> Any:
    """Registers an op whose meaning is what `function` builds from its Values with other ops.

    Parameters that have a default, or are keyword-only, are the op's attributes.
    """

    def decorate(function: Callable[..., Any]) -> Op:
        op = Op(function, name, lambda *xs, **attrs: _several(function(*xs, **attrs)))

        def formula(ports: list[tuple[_native.Node, int]], attrs: dict[str, Any]) -> Any:
            results = _several(function(*(Value(*x) for x in ports), **op._keywords(attrs)))
            if not all(isinstance(result, Value) for result in results):
                raise TypeError(f"a formula returns Values, not {results!r:.60}")
            return ports_of(results)

        op._register(_native.add_composite, formula)
        record("op", op.name, functools.partial(composite, function, name=name))
        return op

    return decorate if function is None else decorate(function)


@overload
def numpy_op(function: Callable[..., Any], /) -> Op: ...
@overload
def numpy_op(
    *, name: str | None = None, outputs: Callable[..., Any] | None = None, stateful: bool = False
) -> Callable[[Callable[..., Any]], Op]: ...
def numpy_op(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    outputs: Callable[..., Any] | None = None,
    stateful: bool = False,
) -> Any:
    """Registers an op whose kernel is `function`, which takes and returns NumPy arrays.

    `outputs` has the same parameters, but gets a TensorSpec for each input. It returns a dtype and
    a shape, or a list of such pairs. By default there is one output, like the first input.
    """

    def decorate(function: Callable[..., Any]) -> Op:
        def describe(*inputs: Any, **attrs: Any) -> list[Any]:
            specs = [TensorSpec(x.dtype, x.shape) for x in inputs]
            given = outputs(*specs, **attrs) if outputs else specs[0]
            is_one = isinstance(given, tuple) and not isinstance(given[0], tuple | list)
            return [given] if is_one else list(given)

        op = Op(function, name, describe)

        def types(inputs: list[tuple[str, Any]], attrs: dict[str, Any]) -> Any:
            specs = describe(*(TensorSpec(*spec) for spec in inputs), **op._keywords(attrs))
            return [(dtype_name(dtype), _attrs.tag("shape", shape)[1]) for dtype, shape in specs]

        def kernel(arrays: list[Any], attrs: dict[str, Any]) -> Any:
            results = function(*arrays, **op._keywords(attrs))
            return results if isinstance(results, tuple) else (results,)

        op._register(_native.add_numpy_op, types, kernel, stateful)
        options: dict[str, Any] = {"name": name, "outputs": outputs, "stateful": stateful}
        record("op", op.name, functools.partial(numpy_op, function, **options))
        return op

    return decorate if function is None else decorate(function)
