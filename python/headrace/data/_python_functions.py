"""Calling Python from a pipeline of our own builder."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from .._arrays import dtype_name
from .._errors import InvalidArgumentError
from .._nodes import Value
from .._ops import TensorSpec
from ._building import Type, add, type_attrs
from ._callbacks import CALL_OP, Callback, in_python, keep
from ._forms import per_component


def _type_of(spec: Any) -> Type:
    if not isinstance(spec, TensorSpec):
        return Type(dtype_name(spec), None)
    return Type(dtype_name(spec.dtype), None if spec.shape is None else tuple(spec.shape))


def _results_of(func: Callable[..., Any], is_several: bool, *arrays: Any) -> Sequence[Any]:
    results = func(*arrays)
    return results if is_several and isinstance(results, list | tuple) else [results]


def _items_of(generator: Callable[..., Iterable[Any]], form: Any, args: Any) -> Iterable[Any]:
    # A generator expression would end at the first item that is refused.
    return map(lambda item: per_component(form, item, "an item of the generator"), generator(*args))


def numpy_function(func: Callable[..., Any], inp: Sequence[Any], Tout: Any) -> Any:
    """Calls `func` on NumPy values in each run. `Tout` is a dtype or a TensorSpec, or a list."""
    is_several = isinstance(Tout, list | tuple) and not isinstance(Tout, TensorSpec)
    types = [_type_of(spec) for spec in (Tout if is_several else [Tout])]
    callback = in_python(partial(_results_of, func, is_several), func)
    keep(callback)
    values: list[Value] = add(CALL_OP, inp, token=callback.token, **type_attrs(types))
    return values if is_several else values[0]


def form_and_types(signature: Any) -> tuple[Any, list[Type]]:
    """For TensorSpecs in tuples and dicts."""

    def form_of(item: Any) -> Any:
        if isinstance(item, TensorSpec):
            return ...
        if isinstance(item, Mapping):
            return {key: form_of(value) for key, value in item.items()}
        if isinstance(item, tuple):
            return getattr(type(item), "_make", tuple)(map(form_of, item))
        raise InvalidArgumentError(f"output_signature has {item!r} where a TensorSpec is needed")

    form = form_of(signature)
    return form, [_type_of(spec) for spec in per_component(form, signature, "output_signature")]


def generator_callback(generator: Callable[..., Iterable[Any]], form: Any, args: Any) -> Callback:
    if not callable(generator):
        raise TypeError(f"the generator must be a function that makes one, not {generator!r:.60}")
    return in_python(partial(_items_of, generator, form, args), generator)
