"""Passes written in Python, and plugins."""

from __future__ import annotations

import inspect
import os
import runpy
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, overload

from . import _native
from ._arrays import dtype_name
from ._definitions import record
from ._errors import InvalidArgumentError
from ._graph import Graph
from ._literals import literals_in
from ._nodes import Node, Value, add_node, constant_in, ports_of, result_of

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTION_KINDS = {bool: "bool", int: "int", float: "float", str: "bytes"}
defined_passes: set[str] = set()


def _values_of(given: Any, label: str) -> list[Value]:
    values = list(given) if isinstance(given, list | tuple) else [given]
    if not all(isinstance(value, Value) for value in values):
        raise TypeError(f"{label} is made of Values, not {given!r:.60}")
    return values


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
        return _native.replace(node._handle, ports_of(_values_of(replacement, "a replacement")))

    def function(self, name: str) -> list[Node]:
        """The nodes of a function, to read, with its `_Arg` and `_Retval` nodes."""
        return [Node(handle) for handle in self._scope.function(name)]

    def add_function(self, name: str, parameters: Iterable[Any], body: Callable[..., Any]) -> str:
        """Calls `body` once, on a Value for each parameter, and adds what it builds from them.

        A parameter is a pair of a dtype and a shape, or a Value to take those from. Returns the
        function's name, which gets a number if `name` is taken.
        """
        pairs = [(x.dtype, x.shape) if isinstance(x, Value) else x for x in parameters]

        def trace(_: _native.Scope, ports: list[tuple[_native.Node, int]]) -> Any:
            results = body(*(Value(*port) for port in ports))
            return ports_of(_values_of(results, "a function's result"))

        source = _native.empty_graph()
        _native.add_function(source, name, [(dtype_name(t), shape) for t, shape in pairs], trace)
        return _native.adopt_function(self._scope, source)

    def inline(self, call: Node) -> bool:
        """Puts a function's body in the place of a call. Returns False if the call must stay."""
        return _native.inline_call(call._handle)

    def fuse(self, nodes: Iterable[Node]) -> bool:
        """Replaces the nodes by one that runs them as compiled loops.

        Returns False if they cannot be fused, and `--explain` then says why.
        """
        return _native.fuse([node._handle for node in nodes])

    def keep_unfused(self, node: Node) -> bool:
        """Replaces the node by a copy that no fusion takes. Returns False if none would have."""
        return _native.keep_unfused(node._handle)

    @property
    def device(self) -> str:
        """Where the graph is to run: "cpu" or "cuda"."""
        return _native.target_device(self._scope)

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
    function: Function, name: str | None, ops: list[str], exact: bool, run: Callable[..., None]
) -> None:
    name = name or function.__name__
    summary = (inspect.getdoc(function) or "").partition("\n")[0]
    # Defining a pass again, as a notebook does, replaces it. Built-in passes cannot be replaced.
    words = [word for word in literals_in(function, (str,)) if word.isascii()]
    _native.add_pass(
        name, summary, ops, run, _options_of(function), exact, words, name in defined_passes
    )
    defined_passes.add(name)


def pattern(
    op: str | Iterable[str], *, name: str | None = None, exact: bool = True
) -> Callable[[Function], Function]:
    """Registers `function(node, rewriter)` as a pass, to be called on each node of `op`.

    `op` may list several. The function returns the node's replacement, or None. Its further
    parameters are the pass's options.
    """
    ops = [op] if isinstance(op, str) else list(op) if isinstance(op, Iterable) else []
    if not ops or not all(isinstance(item, str) for item in ops):
        raise TypeError('a pattern needs its op: @hr.pattern("Square")')
    for item in ops:
        # Only a warning, since a pattern may well rewrite an op that we lack.
        if hint := _native.suggest_op(item):
            warnings.warn(f"no op is named '{item}'{hint}", stacklevel=2)

    def decorate(function: Function) -> Function:
        def run(scope: _native.Scope, handle: _native.Node, options: dict[str, Any]) -> None:
            node = Node(handle)
            rewriter = Rewriter(scope, node)
            replacement = function(node, rewriter, **options)
            if replacement is not None:
                rewriter.replace(node, replacement)

        _register(function, name, ops, exact, run)
        record("pass", name or function.__name__, partial(_pattern_of, function, ops, name, exact))
        return function

    return decorate


def _pattern_of(function: Function, ops: list[str], name: str | None, exact: bool) -> None:
    pattern(ops, name=name, exact=exact)(function)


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

        _register(function, name, [], exact, run)
        again = partial(graph_pass, function, name=name, exact=exact)
        record("pass", name or function.__name__, again)
        return function

    return decorate if function is None else decorate(function)


def load_plugin(path: str | os.PathLike[str]) -> None:
    """Runs a .py file of passes, or loads a C++ plugin."""
    if Path(path).suffix == ".py":
        runpy.run_path(os.fspath(path))
    else:
        _native.load_plugin(path)
        record("plugin", os.path.abspath(path), partial(load_plugin, os.path.abspath(path)))


def cmake_dir() -> str:
    """The `headrace_DIR` with which CMake's `find_package(headrace)` finds this package."""
    return str(Path(__file__).parent / "lib" / "cmake" / "headrace")
