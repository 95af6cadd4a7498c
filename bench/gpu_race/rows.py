"""The rows of the race, each with its inputs and the results that every side must give."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.race.fusable import FUSABLES, SIZES, Fusable, Size, check_results
from bench.race.kernels import ExactSum, KernelCase, standard_cases
from bench.seeded_models.images import mobilenet, resnet
from bench.seeded_models.layers import Model
from bench.seeded_models.numpy_layers import check_outputs, reference
from bench.seeded_models.text import decoder, encoder

Arrays = list[NDArray[Any]]

MODEL_GROUPS = {"models": 1, "models-32": 32}  # with their batch sizes
GROUPS = ("fusion", "kernels", *MODEL_GROUPS)
_TOLERANCES = {"tf32": 1e-2, "float32": 1e-4}
PRECISIONS = tuple(_TOLERANCES)

_NUMPY_OPS: dict[str, Callable[..., Any]] = {
    "Floor": np.floor,
    "Rint": np.rint,
    "Conj": np.conj,
    "Less": np.less,
    "Add": np.add,
    "BiasAdd": np.add,
}


@dataclass
class Problem:
    """What every side computes from `inputs`, which it holds on the device."""

    work: KernelCase | Fusable | Model
    inputs: Arrays
    bins: int = 0  # of a Bincount, which every side knows when it compiles
    precision: str = "float32"  # of products and convolutions

    def make_check(self) -> Callable[[Arrays], None]:
        """A function that raises AssertionError for wrong results."""
        if isinstance(self.work, Model):
            wanted = reference(self.work, self.inputs)
            return partial(check_outputs, wanted, _TOLERANCES[self.precision])
        if isinstance(self.work, Fusable):
            return partial(check_results, "results", reference=self.work.reference(self.inputs))
        first = self.inputs[0]
        if self.work.op == "BiasAddGrad":
            return partial(_check_sum, ExactSum(first, self.work.summed_axes), first.dtype)
        if self.work.op == "Bincount":
            counts = np.bincount(first[first < self.bins], minlength=self.bins)
            return partial(_check_equal, counts.astype(np.int32))
        return partial(_check_equal, _NUMPY_OPS[self.work.op](*self.inputs))


def _check_equal(wanted: NDArray[Any], results: Arrays) -> None:
    [got] = results
    np.testing.assert_array_equal(got, wanted, strict=True)


def _check_sum(exact: ExactSum, dtype: np.dtype[Any], results: Arrays) -> None:
    [got] = results
    if got.dtype != dtype or got.shape != exact.value.shape:
        raise AssertionError(f"got {got.dtype}{got.shape}, not {dtype}{exact.value.shape}")
    exact.check(got)


@dataclass
class Row:
    group: str
    name: str
    make_problem: Callable[[], Problem]

    @property
    def title(self) -> str:
        return f"{self.group}: {self.name}"


def _kernel_problem(case: KernelCase) -> Problem:
    inputs = case.make_inputs()
    if case.op == "Bincount":
        return Problem(case, [inputs["arr"]], int(inputs["size"]))
    return Problem(case, [np.asarray(x) for x in inputs.values()])


def _fusable_problem(fusable: Fusable, size: Size) -> Problem:
    return Problem(fusable, fusable.inputs(size))


@dataclass(frozen=True)
class ModelSettings:
    precision: str = "tf32"
    tokens: int = 19
    is_tiny: bool = False

    def models(self) -> list[Model]:
        text = [make(self.tokens, self.is_tiny) for make in (encoder, decoder)]
        return [*text, resnet(self.is_tiny), mobilenet(self.is_tiny)]

    def problem(self, model: Model, batch: int) -> Problem:
        return Problem(model, model.make_inputs(batch), precision=self.precision)


def all_rows(settings: ModelSettings) -> list[Row]:
    rows = [
        Row("fusion", f"{graph.name} {size[0]}x{size[1]}", partial(_fusable_problem, graph, size))
        for graph in FUSABLES
        for size in SIZES
    ]
    rows += [Row("kernels", case.name, partial(_kernel_problem, case)) for case in standard_cases()]
    return rows + [
        Row(group, f"{model.name}, batch {batch}", partial(settings.problem, model, batch))
        for group, batch in MODEL_GROUPS.items()
        for model in settings.models()
    ]
