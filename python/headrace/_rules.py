"""Rewrite rules, written as two expressions."""

from __future__ import annotations

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar, overload

import numpy as np

from . import _native
from ._arrays import dtype_name
from ._definitions import record
from ._errors import InvalidArgumentError
from ._literals import literals_in
from ._passes import defined_passes
from ._terms import Matched, Parameter, Term, Undecided, native_of

Function = TypeVar("Function", bound=Callable[..., Any])
Condition = Callable[..., Any]

_groups: dict[str, dict[str, _native.Rule]] = defaultdict(dict)


def _sides(returned: Any) -> list[list[_native.Term | None]]:
    if not isinstance(returned, tuple) or len(returned) != 2:
        raise TypeError("a rule returns two expressions: before, after")
    sides = (side if isinstance(side, list | tuple) else [side] for side in returned)
    return [[native_of(term) for term in side] for side in sides]


def _names_asked_by(where: Condition, names: list[str]) -> list[str]:
    """A condition takes any of the rule's parameters by name, or else all of them in order."""
    asked = list(inspect.signature(where).parameters)
    if set(asked) <= set(names):
        return asked
    if len(asked) != len(names):
        raise TypeError(f"`where` has {min(set(asked) - set(names))!r}, which the rule does not")
    return names


def _holds(where: Condition, arguments: list[Any]) -> bool:
    try:
        verdict = where(*arguments)
    except IndexError as error:
        raise Undecided("its condition asks for an axis that is not there") from error
    if isinstance(verdict, Term):
        raise TypeError("`where` can look at .shape, .dtype and .constant, but not at values")
    return bool(np.all(verdict))


def _builder(function: Condition, names: list[str], where: Condition | None) -> Condition:
    """What gives the second side for one match, or the reason to leave that."""
    asked = _names_asked_by(where, names) if where else []

    def build(ports: dict[str, tuple[_native.Node, int]], attrs: dict[str, Any]) -> Any:
        matched = {name: Matched(name, *port) for name, port in ports.items()}
        bound = {**attrs, **matched}
        if unbound := [name for name in names if name not in bound]:
            raise InvalidArgumentError(f"'{unbound[0]}' is not in what it matches")
        try:
            if where and not _holds(where, [bound[name] for name in asked]):
                return "its condition does not hold"
            return _sides(function(*(bound[name] for name in names)))[1]
        except Undecided as doubt:
            return str(doubt)
        except (TypeError, AttributeError):
            if lacking := [x.name for x in matched.values() if x.lacked_constant]:
                return f"{lacking[0]} is not constant"
            raise

    return build


@overload
def rule(
    function: Function,
    /,
    *,
    name: str | None = None,
    dtypes: Iterable[Any] = (),
    exact: bool = True,
    where: Condition | None = None,
    sole_use: bool = False,
    group: str | None = None,
) -> Function: ...
@overload
def rule(
    *,
    name: str | None = None,
    dtypes: Iterable[Any] = (),
    exact: bool = True,
    where: Condition | None = None,
    sole_use: bool = False,
    group: str | None = None,
) -> Callable[[Function], Function]: ...
def rule(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    dtypes: Iterable[Any] = (),
    exact: bool = True,
    where: Condition | None = None,
    sole_use: bool = False,
    group: str | None = None,
) -> Any:
    """Registers a pass that rewrites the first expression that `function` returns into the second.

    Its parameters match any values, or any attributes where they are used as those. With `group`,
    the rule is added to a pass of that name, which tries all its rules in one sweep.
    """
    dtype_names = [dtype_name(x) for x in ([dtypes] if isinstance(dtypes, str) else dtypes)]

    def decorate(function: Function) -> Function:
        own_name = name or function.__name__
        declared = inspect.signature(function).parameters.values()
        names = [x.name for x in declared if x.default is inspect.Parameter.empty]
        parameters = [Parameter(name) for name in names]
        before, after = _sides(function(*parameters))
        if None in before:
            raise InvalidArgumentError(
                f"rule '{own_name}': what it matches cannot depend on a shape, a dtype or a "
                "constant; test those in `where`"
            )
        is_fixed = not where and None not in after and not any(x.is_inspected for x in parameters)
        made = _native.make_rule(
            own_name,
            [term for term in before if term],
            [term for term in after if term],
            None if is_fixed else _builder(function, names, where),
            dtype_names,
            exact,
            sole_use,
            literals_in(where, (int, float)),
        )
        pass_name = group or own_name
        rules = {**_groups[group], own_name: made} if group else {own_name: made}
        summary = "" if group else (inspect.getdoc(function) or "").partition("\n")[0]
        _native.add_rule_pass(pass_name, summary, [*rules.values()], pass_name in defined_passes)
        defined_passes.add(pass_name)
        if group:
            _groups[group] = rules
        options: dict[str, Any] = {
            "exact": exact,
            "where": where,
            "sole_use": sole_use,
            "group": group,
        }
        again = partial(rule, function, name=own_name, dtypes=dtype_names, **options)
        record("pass", pass_name, again, own_name if group else "")
        return function

    return decorate if function is None else decorate(function)
