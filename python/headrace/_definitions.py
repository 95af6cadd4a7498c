"""The passes, rules, ops and plugins of this process, and making them again in another."""

import functools
import pickle
import secrets
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Literal, NamedTuple, get_args

#: In the order in which they can use one another.
Kind = Literal["plugin", "op", "pass"]
_Key = tuple[Kind, str, str]  # the last is the name of a rule in a group


class Parcel(NamedTuple):
    key: _Key
    token: str  # tells one definition of a name from the next
    pickled: bytes
    problem: str  # why nothing is pickled


_defined: dict[_Key, tuple[str, "functools.partial[Any]"]] = {}
_pickling = threading.Lock()  # since cloudpickle has one list of modules to pickle by value


def record(kind: Kind, name: str, again: "functools.partial[Any]", member: str = "") -> None:
    """`again` makes the definition. Its first argument is the user's function, or a path."""
    _defined.pop((kind, name, member), None)
    _defined[kind, name, member] = secrets.token_hex(8), again


def dumps(item: Any) -> bytes:
    """With cloudpickle, functions of `__main__` and of notebooks are included."""
    pickler = import_module("cloudpickle") if find_spec("cloudpickle") else pickle
    return bytes(pickler.dumps(item))


def _dump_definition(again: "functools.partial[Any]") -> bytes:
    """By value if that can be done, since a worker may lack the module, or have an older one."""
    module = sys.modules.get(getattr(again.args[0], "__module__", ""))
    if module is None or not find_spec("cloudpickle"):
        return dumps(again)
    cloudpickle = import_module("cloudpickle")
    with _pickling:
        if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(module)
            try:
                return dumps(again)
            except (pickle.PicklingError, TypeError):
                pass  # it uses something of its module's that only an import can give
            finally:
                cloudpickle.unregister_pickle_by_value(module)
        return dumps(again)


def pack() -> list[Parcel]:
    parcels = []
    for key, (token, again) in list(_defined.items()):
        try:
            parcels.append(Parcel(key, token, _dump_definition(again), ""))
        except Exception as error:  # which matters only if the work needs this one
            parcels.append(Parcel(key, token, b"", f"{type(error).__name__}: {error}"))
    return sorted(parcels, key=lambda parcel: get_args(Kind).index(parcel.key[0]))


def unpack(parcels: list[Parcel]) -> dict[str, str]:
    """Makes the definitions here. Returns what went wrong with any, by their names."""
    problems = {}
    for key, token, pickled, problem in parcels:
        if pickled:
            try:
                again: Callable[[], Any] = pickle.loads(pickled)
                again()
                continue
            except Exception as error:
                problem = f"{type(error).__name__}: {error}"
        if key not in _defined or _defined[key][0] != token:  # a forked worker has it anyway
            problems[key[1]] = f"{key[0]} '{key[1]}' cannot be sent to a worker: {problem}"
    return problems
