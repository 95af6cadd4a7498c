"""What a rule's function computes with: terms, in place of a graph's Values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from . import _attrs, _native
from ._errors import InvalidArgumentError
from ._slicing import strided_slice

_BINARY = {
    "add": "AddV2",
    "sub": "Sub",
    "mul": "Mul",
    "truediv": "RealDiv",
    "floordiv": "FloorDiv",
    "mod": "FloorMod",
    "pow": "Pow",
    "matmul": "MatMul",
    "and": "LogicalAnd",
    "or": "LogicalOr",
}
_COMPARISONS = {
    "lt": "Less",
    "le": "LessEqual",
    "gt": "Greater",
    "ge": "GreaterEqual",
    "eq": "Equal",
    "ne": "NotEqual",
}
_UNARY = {"neg": "Neg", "abs": "Abs", "invert": "LogicalNot"}


class Undecided(Exception):
    """The answer depends on what only a run will tell, so the rule declines."""


class Later:
    """Stands for whatever will be known only of a match, such as `w.shape[-1] // 2`."""

    def _same(self, *_: Any, **__: Any) -> Later:
        return self

    __call__ = __getitem__ = __array_ufunc__ = __array_function__ = _same

    def __getattr__(self, name: str) -> Later:
        if name.startswith("_"):
            raise AttributeError(name)
        return self

    def __array__(self, *_: Any, **__: Any) -> Any:
        return np.ones(2)

    def __iter__(self) -> Any:
        return iter([self])

    def __len__(self) -> int:
        return 1

    def __index__(self) -> int:
        return 1

    def __float__(self) -> float:
        return 1.0


class OpenSize:
    """A size that only a run will tell. It equals itself, wherever it occurs, and None."""

    def __init__(self, symbol: str) -> None:
        self._symbol = symbol

    def _undecided(self, *_: Any) -> NoReturn:
        raise Undecided("it needs a size that is open")

    def __eq__(self, other: object) -> bool:
        is_same = other is None or (isinstance(other, OpenSize) and other._symbol == self._symbol)
        return is_same or self._undecided()

    __index__ = __float__ = __bool__ = _undecided

    def __repr__(self) -> str:
        return "None"


class Term:
    """An expression over a rule's parameters. `native` is None if it has a `Later` in it."""

    __array_ufunc__ = None
    __iter__ = None

    def __init__(self, native: _native.Term | None) -> None:
        self._native = native

    def astype(self, dtype: Any) -> Any:
        return apply("Cast", [self], {"DstT": dtype})

    def __getitem__(self, subscript: Any) -> Any:
        indices, masks = strided_slice(subscript)
        return apply("StridedSlice", [self, *indices], masks)

    def __bool__(self) -> bool:
        raise TypeError("a rule's expression has no value; put conditions into `where`")

    def __repr__(self) -> str:
        return f"<Term {self._native}>"


class Parameter(Term):
    """A rule's parameter before it is matched. It notes whether it is asked about its match."""

    def __init__(self, name: str) -> None:
        super().__init__(_native.Term.variable(name))
        self.name = name
        self.is_inspected = False

    def _later(self) -> Any:
        self.is_inspected = True
        return Later()

    dtype, shape, constant = property(_later), property(_later), property(_later)

    def __bool__(self) -> bool:
        return bool(self._later())


class Matched(Term):
    """A rule's parameter, and the value that it has matched."""

    def __init__(self, name: str, handle: _native.Node, port: int) -> None:
        super().__init__(_native.Term.variable(name))
        self.name, self._handle, self._port = name, handle, port
        self.lacked_constant = False

    @property
    def dtype(self) -> str:
        return self._handle.dtype(self._port)

    @property
    def shape(self) -> tuple[Any, ...]:
        sizes = _native.symbolic_shape(self._handle, self._port)
        if sizes is None:
            raise Undecided(f"the rank of {self.name} is not known")
        return tuple(OpenSize(size) if isinstance(size, str) else size for size in sizes)

    @property
    def constant(self) -> Any:
        self.lacked_constant = self._handle.op != "Const"
        return None if self.lacked_constant else self._handle.attrs["value"]


def _has(kinds: Any, value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(_has(kinds, item) for item in value)
    return isinstance(value, kinds)


def native_of(operand: Any) -> _native.Term | None:
    if isinstance(operand, Term):
        return operand._native
    if _has(Later, operand):
        return None
    if _has(OpenSize, operand):
        raise Undecided("it needs a size that is open")
    if _has(Term, operand):
        raise InvalidArgumentError("a list of a rule's parameters must be joined by hr.op('Pack')")
    if np.asarray(operand).dtype.kind not in "biufV":
        raise TypeError(f"a rule is made of its parameters, ops and numbers, not {operand!r:.60}")
    return _native.Term.literal(np.asarray(operand))


def apply(op: str, inputs: Sequence[Any], attrs: dict[str, Any], count: int | None = None) -> Any:
    """As `hr.op`, on terms. `count` is the number of outputs, where the schema leaves that open."""
    operands = [native_of(operand) for operand in inputs]
    variables = {key: x.name for key, x in attrs.items() if isinstance(x, Parameter)}
    for key in variables:
        attrs[key].is_inspected = True  # the second side may compute with its value
    given = {key: x for key, x in attrs.items() if key not in variables}
    if _has(Matched, list(given.values())):
        raise InvalidArgumentError("a parameter cannot be both an operand and an attribute")
    known = {k: _attrs.tag_for(op, k, x) for k, x in given.items() if not _has(Later | Term, x)}
    # The term is made even with a part missing, since that checks it and counts its outputs.
    stand_in = _native.Term.variable("")
    native = _native.Term.op(op, [x or stand_in for x in operands], known, variables)
    is_whole = None not in operands and len(known) == len(given)
    outputs = [
        Term(native.output(i) if is_whole else None) for i in range(count or native.output_count())
    ]
    return outputs[0] if len(outputs) == 1 else outputs


def _method(op: str, *, reflected: bool = False) -> Callable[..., Any]:
    return lambda *operands: apply(op, operands[::-1] if reflected else operands, {})


def _later_method(self: Later, other: Any = None) -> Any:
    return NotImplemented if isinstance(other, Term) else self


for _name, _op in {**_BINARY, **_COMPARISONS, **_UNARY}.items():
    for _prefix in ("", "r") if _name in _BINARY else ("",):
        _dunder = f"__{_prefix}{_name}__"
        setattr(Term, _dunder, _method(_op, reflected=bool(_prefix)))
        setattr(Later, _dunder, _later_method)
        if _name not in ("eq", "ne"):
            setattr(OpenSize, _dunder, OpenSize._undecided)
