"""Rewrite rules. Load them with `--plugin`, or by importing this file."""

from typing import Any

import headrace as hr


@hr.rule(dtypes=["float32"], exact=False)
def factor(a: Any, b: Any, c: Any) -> Any:
    """Saves a product."""
    return a * b + a * c, a * (b + c)


@hr.rule(dtypes=["float32"], exact=False)
def sum_apart(a: Any, b: Any) -> Any:
    """Wrong on purpose, for `headrace prove` to find: `a + b` may broadcast."""
    return hr.op("Sum", a + b, [0]), hr.op("Sum", a, [0]) + hr.op("Sum", b, [0])
