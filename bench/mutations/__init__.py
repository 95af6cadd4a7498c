"""Wrong and sound passes, which measure `hr.check`. Run it with `python -m bench.mutations`.

The cases are model-labelled. Each wrong one carries feeds on which plain runs prove its label.
"""

from . import (  # noqa: F401  (importing a family registers its cases)
    activations,
    arithmetic,
    datasets,
    effects,
    functions,
    images,
    indexing,
    integers,
    layout,
    norms,
    precision,
    products,
    reductions,
    stability,
)
from .cases import CASES, Case, verdict_of
from .witness import witness_differs

__all__ = ["CASES", "Case", "verdict_of", "witness_differs"]
