"""Passes written in Python, and plugins."""

from __future__ import annotations

import inspect
import os
import runpy
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar, overload

from . import _native
from ._arrays import dtype_name
from ._errors import InvalidArgumentError
from ._graph import Graph
from ._nodes import Node, Value, add_node, constant_in, ports_of, result_of

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTION_KINDS = {bool: "bool", int: "int", float: "float", str: "bytes"}
_defined_here: set[str] = set()


class Rewriter:
    """How a pass edits a graph. It and the graph's nodes last until the pass returns.

    Operators on Values, and `hr.op`, add nodes too. What no `replace` uses is dropped.
    """

    def __init__(self, scope: _native.Scope, current: Node | None) -> None:
        self._scope = scope
        self._current = current

    def add(
        self,
        op: str,
        inputs: Sequence[Any] = (),
        *,
        after: Iterable[Node | Value] = (),
        **attrs: Any,
    ) -> Any:
        """Returns the output, a list if there are several, or the Node if there is none."""
        return result_of(add_node(self._scope, op, inputs, attrs, None, after))

    def constant(self, value: Any, dtype: Any = None) -> Value:
        return constant_in(self._scope, value, None if dtype is None else dtype_name(dtype))

    def replace(self, node: Node, replacement: Value | Sequence[Value] | Node) -> bool:
        """Erases `node` and whatever only it used. Returns False if the rewrite was held back."""
        if isinstance(replacement, Node):
            return _native.replace_by_node(node._handle, replacement._handle)
        values = replacement if isinstance(replacement, list | tuple) else [replacement]
        if not all(isinstance(value, Value) for value in values):
            raise TypeError(f"a replacement is made of Values, not {replacement!r:.60}")
        return _native.replace(node._handle, ports_of(values))  # type: ignore[arg-type]

    def decline(self, reason: str, node: Node | None = None) -> None:
        """Says, for `--explain`, why a node is left alone: by default a pattern's own."""
        node = node or self._current
        if node is None:
            raise TypeError("a graph pass must say which node it declines")
        _native.decline(node._handle, reason)


def _options_of(function: Callable[..., Any]) -> dict[str, tuple[str, Any]]:
    options = {}
    for parameter in list(inspect.signature(function).parameters.values())[2:]:
        default = parameter.default
        if type(default) not in _OPTION_KINDS:
            raise InvalidArgumentError(
                f"option '{parameter.name}' needs a default that is a bool, int, float or str"
            )
        value = default.encode() if isinstance(default, str) else default
        options[parameter.name] = (_OPTION_KINDS[type(default)], value)
    return options


def _register(
    function: Function, name: str | None, op: str | None, exact: bool, run: Callable[..., None]
) -> Function:
    name = name or function.__name__
    summary = (inspect.getdoc(function) or "").partition("\n")[0]
    # Defining a pass again, as a notebook does, replaces it. Built-in passes cannot be replaced.
    _native.add_pass(name, summary, op, run, _options_of(function), exact, name in _defined_here)
    _defined_here.add(name)
    return function


def pattern(
    op: str, *, name: str | None = None, exact: bool = True
) -> Callable[[Function], Function]:
    """Registers `function(node, rewriter)` as a pass, to be called on each node of `op`.

    It returns the node's replacement, or None. Its further parameters are the pass's options.
    """
    if not isinstance(op, str):
        raise TypeError('a pattern needs its op: @hr.pattern("Square")')
    # Only a warning, since a pattern may well rewrite an op that we lack.
    if hint := _native.suggest_op(op):
        warnings.warn(f"no op is named '{op}'{hint}", stacklevel=2)

    def decorate(function: Function) -> Function:
        def run(scope: _native.Scope, handle: _native.Node, options: dict[str, Any]) -> None:
            node = Node(handle)
            rewriter = Rewriter(scope, node)
            replacement = function(node, rewriter, **options)
            if replacement is not None:
                rewriter.replace(node, replacement)

        return _register(function, name, op, exact, run)

    return decorate


@overload
def graph_pass(function: Function, /) -> Function: ...
@overload
def graph_pass(
    *, name: str | None = None, exact: bool = True
) -> Callable[[Function], Function]: ...
def graph_pass(function: Any = None, /, *, name: str | None = None, exact: bool = True) -> Any:
    """Registers `function(graph, rewriter)` as a pass, for the main graph and each function's body.

    Its further parameters are the pass's options.
    """

    def decorate(function: Function) -> Function:
        def run(scope: _native.Scope, _: None, options: dict[str, Any]) -> None:
            function(Graph._wrap(scope), Rewriter(scope, None), **options)

        return _register(function, name, None, exact, run)

    return decorate if function is None else decorate(function)


def load_plugin(path: str | os.PathLike[str]) -> None:
    """Runs a .py file of passes, or loads a C++ plugin."""
    if Path(path).suffix == ".py":
        runpy.run_path(os.fspath(path))
    else:
        _native.load_plugin(path)


def cmake_dir() -> str:
    """The `headrace_DIR` with which CMake's `find_package(headrace)` finds this package."""
    return str(Path(__file__).parent / "lib" / "cmake" / "headrace")
