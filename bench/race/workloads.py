"""The rows of the race. Each builds its graph with TensorFlow, for both sides to load."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

v1 = tf.compat.v1
VARIABLES = 1000
FILTER_COUNTS = (0, 1, 2, 5, 10, 20, 50)


@dataclass
class Model:
    """What to run, in the default graph."""

    checked: list[str]  # fetched from both sides before anything is timed
    fetches: list[str] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    init: list[str] = field(default_factory=list)
    bytes_read: int = 0
    bytes_written: int = 0
    # For sums, whose order differs between the sides: the result in float64, and the root of the
    # terms' squares, which rounding errors grow with however much the terms cancel.
    exact: NDArray[Any] | None = None
    term_norm: float = 0


@dataclass
class Row:
    group: str
    name: str
    build: Callable[[], Model]
    passes: str = "none"
    threads: int = 0  # our inter-op threads
    tensorflow_threads: tuple[int, ...] = (-1, 1, 0)


def random(shape: tuple[int, ...], dtype: Any, scale: float = 100) -> NDArray[Any]:
    rng = np.random.default_rng(1)
    values = (rng.random(shape, np.float32) * 2 - 1) * scale
    if np.issubdtype(dtype, np.complexfloating):
        values = values + 1j * rng.random(shape, np.float32)
    return values.astype(dtype)


def variable_name(index: int) -> str:
    return f"tower/encoder/layer/dense/kernel/moving_mean_{index:05}"


def many_variables() -> Model:
    variables = [
        tf.raw_ops.VariableV2(shape=[], dtype=tf.float32, name=variable_name(i))
        for i in range(VARIABLES)
    ]
    untouched = tf.raw_ops.IsVariableInitialized(ref=variables[-1])
    return Model([untouched.name], targets=[variable.op.name for variable in variables])


def variable_updates(count: int) -> Model:
    handles = [
        tf.raw_ops.VarHandleOp(dtype=tf.int64, shape=[], shared_name=variable_name(i))
        for i in range(count)
    ]
    zero, one = tf.constant(0, tf.int64), tf.constant(1, tf.int64)
    init = [tf.raw_ops.AssignVariableOp(resource=handle, value=zero) for handle in handles]
    updates = [
        tf.raw_ops.AssignAddVariableOp(resource=handles[i % count], value=one)
        for i in range(VARIABLES)
    ]
    with tf.control_dependencies(updates):
        total = tf.raw_ops.ReadVariableOp(resource=handles[-1], dtype=tf.int64)
    return Model([total.name], targets=[op.name for op in updates], init=[op.name for op in init])


def variable_rows() -> Iterator[Row]:
    counts = (-1, 1, 2, 4, 8, 16, 50)
    for threads in counts[1:]:
        yield Row(
            "variables",
            f"1,000 variables, {threads} threads",
            many_variables,
            "none",
            threads,
            counts,
        )
    for count, name in [(VARIABLES, "separate variables"), (1, "one variable")]:
        yield Row("updates", f"1,000 updates of {name}", partial(variable_updates, count))


def filter_chain(count: int, is_fused: bool, is_distinct: bool) -> Model:
    def rejects(residue: int) -> Callable[[Any], Any]:
        return lambda x: tf.not_equal(x % (2 * count), residue)

    dataset = (
        tf.data.Dataset.range(2**62) if is_distinct else tf.data.Dataset.from_tensors(5).repeat()
    )
    for index in range(count):
        dataset = dataset.filter(rejects(2 * index) if is_distinct else lambda x: x - 5 >= 0)
    options = tf.data.Options()
    options.experimental_optimization.filter_fusion = is_fused
    # Its autotuner and its default rewrites only slow a pipeline as light as this one.
    options.autotune.enabled = False
    options.experimental_optimization.apply_default_optimizations = False
    element = v1.data.make_one_shot_iterator(dataset.with_options(options)).get_next()
    return Model([element.name], fetches=[element.name])


def filter_rows() -> Iterator[Row]:
    """Both sides take the choice of fusion from the pipeline's own options."""
    for group, counts in [("filters", FILTER_COUNTS), ("distinct filters", (2, 10, 50))]:
        for count in counts:
            for is_fused in (False, True):
                name = f"{count} {group}, {'fused' if is_fused else 'unfused'}"
                build = partial(filter_chain, count, is_fused, group != "filters")
                yield Row(group, name, build, "default")


def kernel(op: str, make_inputs: Callable[[], dict[str, Any]], **attrs: Any) -> Model:
    inputs = make_inputs()
    output = getattr(tf.raw_ops, op)(
        **{name: tf.constant(x) for name, x in inputs.items()}, **attrs
    )
    return Model(
        [output.name],
        targets=[output.op.name],
        bytes_read=sum(np.asarray(x).nbytes for x in inputs.values()),
        bytes_written=(output.shape.num_elements() or 0) * output.dtype.size,
    )


def unary(group: str, op: str, dtype: Any, shape: tuple[int, ...]) -> Row:
    argument = "input" if op == "Conj" else "x"
    name = f"{op} {np.dtype(dtype)} {np.prod(shape):,}"
    return Row(group, name, partial(kernel, op, lambda: {argument: random(shape, dtype)}))


def binary(group: str, op: str, dtype: Any, shape: tuple[int, ...], other: tuple[int, ...]) -> Row:
    left, right = ("value", "bias") if op == "BiasAdd" else ("x", "y")
    size = f"{np.prod(shape):,} with a scalar" if not other else f"{list(shape)} with {list(other)}"
    build = partial(kernel, op, lambda: {left: random(shape, dtype), right: random(other, dtype)})
    return Row(group, f"{op} {np.dtype(dtype)} {size}", build)


def bias_add_grad(group: str, dtype: Any, data_format: str, size: tuple[int, int, int]) -> Row:
    shape = size if data_format == "NHWC" else (1, size[2], size[0], size[1])

    def build() -> Model:
        inputs = {"out_backprop": random(shape, dtype, 1)}
        model = kernel("BiasAddGrad", lambda: inputs, data_format=data_format)
        axes = (0, 1) if data_format == "NHWC" else (0, 2, 3)
        terms = inputs["out_backprop"].astype(np.float32, copy=False)
        model.exact = terms.sum(axes, np.float64)
        model.term_norm = float(np.sqrt(np.square(terms).sum(axes, np.float64).max()))
        return model

    return Row(
        group, f"BiasAddGrad {np.dtype(dtype)} {data_format} {'x'.join(map(str, size))}", build
    )


def bincount(group: str, count: int, bins: int, values: str) -> Row:
    def make_inputs() -> dict[str, Any]:
        array = np.random.default_rng(1).integers(0, 2**31 if values == "any int" else bins, count)
        if values == "hot bin":
            array[array % 10 != 0] = bins // 2
        return {
            "arr": array.astype(np.int32),
            "size": np.int32(bins),
            "weights": np.zeros(0, np.int32),
        }

    return Row(
        group,
        f"Bincount {count:,} into {bins:,}, {values}",
        partial(kernel, "Bincount", make_inputs),
    )


def kernel_rows() -> Iterator[Row]:
    floats, complexes = (np.float32, np.float64), (np.complex64, np.complex128)
    for op, dtypes in [("Floor", floats), ("Rint", floats), ("Conj", complexes)]:
        for dtype in dtypes:
            for depth in (1, 8, 64, 256):
                yield unary("kernels", op, dtype, (64, 64, depth))
    for op in ("Less", "Add"):
        for depth in (1, 8, 32, 256):
            yield binary("kernels", op, np.float32, (64, 64, depth), ())
    for rows, cols in [(512, 2048), (512, 4096), (2048, 512), (4096, 512)]:
        yield binary("kernels", "BiasAdd", np.float32, (rows, cols), (cols,))
        yield binary("kernels", "BiasAdd", np.float16, (rows, cols), (cols,))
        yield binary("kernels", "Add", np.float32, (rows, cols), (rows, 1))
        yield binary("kernels", "Add", np.float32, (rows, cols), (cols,))
    for summed in (np.float32, np.float16):
        for data_format in ("NHWC", "NCHW"):
            for size in [
                (64, 64, 64),
                (512, 512, 4),
                (512, 512, 1),
                (4096, 4096, 4),
                (4096, 4096, 1),
            ]:
                yield bias_add_grad("kernels", summed, data_format, size)
    for values in ("any int", "in range", "hot bin"):
        for count in (32, 64, 128):
            for bins in (1000, 2000, 5000):
                yield bincount("kernels", count * 1024, bins, values)


def other_size_rows() -> Iterator[Row]:
    """Sizes that are no power of two, and sizes past any cache."""
    group = "other sizes"
    for count in (50_000, 2**25):
        yield unary(group, "Floor", np.float32, (count,))
        yield binary(group, "Less", np.float32, (count,), ())
    for shape in [(100_000, 3), (1000, 500), (2**16, 500)]:
        yield binary(group, "BiasAdd", np.float32, shape, shape[1:])
        yield binary(group, "BiasAdd", np.float16, shape, shape[1:])
        yield binary(group, "Add", np.float32, shape, (shape[0], 1))
    for data_format in ("NHWC", "NCHW"):
        yield bias_add_grad(group, np.float32, data_format, (300, 500, 3))
        yield bias_add_grad(group, np.float16, data_format, (30, 30, 500))
    yield bincount(group, 50_000, 300, "in range")


def all_rows() -> list[Row]:
    return [*variable_rows(), *filter_rows(), *kernel_rows(), *other_size_rows()]
