"""Seeded random models, and the comparison that each of them must pass.

A family is a function that draws one model into a `Case`. To see the model of a seed that
failed, print `drawn(family, seed)`. HEADRACE_SEEDS sets the number of seeds for each family.
"""

import contextlib
import os
import warnings

import numpy as np

import headrace as hr
from onnx_helpers import assert_close, exported, onnx, oracle

F32, I64 = np.float32, np.int64


class Case:
    """Draws how each operand arrives: constant or fed, with sizes that are fixed or open."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.opset = 18
        self.nodes, self.inputs, self.constants, self.outputs = [], [], [], []
        self.feeds = {}
        self.other_feeds = []  # for the same sessions, at other sizes
        self.tolerances = {"rtol": 1e-4, "atol": 1e-4}
        self.open_share = self.pick(0, 0.5, 1)
        self.fed_share = self.pick(0, 0, 0.5, 1)
        self.hides_rank = self.chance(0.1)
        self.is_annotated = seed % 3 == 0  # with the types of inner values, as exporters write them
        self.names = 0

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def chance(self, share=0.5):
        return bool(self.rng.random() < share)

    def int(self, least, most):
        return int(self.rng.integers(least, most + 1))

    def ints(self, count, least, most):
        return [self.int(least, most) for _ in range(count)]

    def maybe(self, value, since=0):
        """An attribute or an input that may be left out, and that is new in opset `since`."""
        return value if self.opset >= since and self.chance() else None

    def since(self, first):
        self.opset = self.pick(*(v for v in (7, 9, 10, 11, 13, 16, 18, 19, 21, 23) if v >= first))
        return self.opset

    def shape(self, least=1, most=4, empty=0.04):
        return [0 if self.chance(empty) else self.int(1, 4) for _ in range(self.int(least, most))]

    def signed(self, axis, rank):
        return axis - rank if self.opset >= 11 and self.chance() else axis

    def axes(self, rank, least=1):
        return self.rng.permutation(rank)[: self.int(least, rank)].tolist()

    def dtype(self):
        return self.pick(F32, F32, F32, np.float64, np.float16, np.int32, I64, np.uint8, np.bool_)

    def floats(self):
        """A type to compute in, with tolerances to fit."""
        dtype = self.pick(F32, F32, F32, np.float64, np.float16)
        if dtype == np.float16:
            self.tolerances = {"rtol": 2e-2, "atol": 2e-2}
        return dtype

    def values(self, shape, dtype=F32):
        if np.issubdtype(dtype, np.floating):
            return self.rng.standard_normal(shape).astype(dtype)
        if dtype in (np.int8, np.uint8):
            return self.rng.integers(0, 256, shape).astype(dtype)
        return self.rng.integers(0 if dtype == np.bool_ else -4, 5, shape).astype(dtype)

    def name(self):
        self.names += 1
        return f"v{self.names}"

    def constant(self, value, dtype=None):
        name = self.name()
        self.constants.append(onnx.numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def fed(self, value, open_share=0):
        name = self.name()
        self.feeds[name] = value = np.asarray(value)
        sizes = [f"{name}_{i}" if self.chance(open_share) else n for i, n in enumerate(value.shape)]
        self.inputs.append(declared(name, value.dtype, sizes))
        return name

    def data(self, shape, dtype=F32):
        return self.given(self.values(shape, dtype))

    def given(self, value):
        name = self.fed(value, self.open_share)
        if not self.hides_rank:
            return name
        return self.op("Reshape", name, self.fed(np.array(value.shape, I64), 1))

    def weights(self, value):
        fed = self.chance(self.fed_share)
        return self.fed(value, self.open_share) if fed else self.constant(value)

    def param(self, value, dtype=I64):
        if value is None:
            return None
        value = np.asarray(value, dtype)
        return self.fed(value) if self.chance(self.fed_share) else self.constant(value)

    def op(self, kind, *inputs, outputs=1, **attrs):
        names, inputs = [self.name() for _ in range(outputs)], [name or "" for name in inputs]
        while inputs and not inputs[-1]:
            inputs.pop()
        self.nodes.append(onnx.helper.make_node(kind, inputs, names, **attrs))
        return names[0] if outputs == 1 else names

    def out(self, *args, **attrs):
        names = self.op(*args, **attrs)
        self.outputs += [names] if isinstance(names, str) else names

    def moved(self, kind, *inputs, at, outputs=1, **numbers):
        """An op whose first keyword was an attribute before opset `at`, and is an input since."""
        if self.opset >= at:
            inputs += (self.param(numbers.pop(next(iter(numbers)))),)
        self.out(kind, *inputs, outputs=outputs, **numbers)

    def body(self, inputs, draw):
        """A subgraph. `inputs` are pairs of a dtype and sizes, and `draw` gives its outputs."""
        outer, self.nodes = self.nodes, []
        formals = [declared(self.name(), *pair) for pair in inputs]
        results = [self.op("Identity", name) for name in draw(*(v.name for v in formals))]
        results = [onnx.helper.make_empty_tensor_value_info(name) for name in results]
        inner, self.nodes = self.nodes, outer
        return onnx.helper.make_graph(inner, self.name(), formals, results)

    def model(self, results=None):
        outputs = [onnx.helper.make_empty_tensor_value_info(name) for name in self.outputs]
        if results:
            pairs = zip(self.outputs, results, strict=True)
            outputs = [declared(name, y.dtype, [None] * y.ndim) for name, y in pairs]
        graph = onnx.helper.make_graph(self.nodes, "g", self.inputs, outputs, self.constants)
        opsets = [onnx.helper.make_opsetid("", self.opset)]
        return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def __str__(self):
        return f"{onnx.printer.to_text(self.model())}\n{self.feeds}"


def declared(name, dtype, sizes):
    element = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return onnx.helper.make_tensor_value_info(name, element, sizes)


def drawn(family, seed):
    case = Case(seed)
    family(case)
    return case


def by_reference(model, feeds):
    from onnx.reference import ReferenceEvaluator

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ReferenceEvaluator(model).run(None, feeds)


def check(case):
    """Says how the case ended, or raises. ONNX's reference may overrule ONNX Runtime."""
    try:
        wanted = oracle(case.model()).run(None, case.feeds)
        model = case.model(wanted)
        onnx.checker.check_model(model, full_check=True)
    except Exception:
        return "no oracle"

    if case.is_annotated:
        model = onnx.shape_inference.infer_shapes(model)

    runs = [(case.feeds, wanted)]
    for feeds in case.other_feeds:
        with contextlib.suppress(Exception):  # The model may not fit them.
            runs.append((feeds, oracle(model).run(None, feeds)))

    def compare(got, feeds, wanted):
        verdict = "agreed"
        for i, (ours, theirs) in enumerate(zip(got, wanted, strict=True)):
            try:
                assert_close([ours], [theirs], **case.tolerances)
            except AssertionError as difference:
                try:
                    assert_close([ours], [by_reference(model, feeds)[i]], **case.tolerances)
                except Exception:
                    raise difference from None
                verdict = "overruled"
        return verdict

    graph, bits = hr.load(model), {}
    for passes in ("none", "default", "fast"):
        try:
            session = hr.Session(graph, passes)
            results = [session.run(case.outputs, feeds) for feeds, _ in runs]
        except hr.Error as error:
            if is_documented_refusal(str(error)):
                return "refused"
            raise
        verdicts = [compare(got, *run) for got, run in zip(results, runs, strict=True)]
        bits[passes] = [y.tobytes() for got in results for y in got]
    assert bits["default"] == bits["none"], "`default` changed bits"
    for passes in bits:
        elsewhere = oracle(exported(graph, passes))
        for feeds, wanted in runs:
            compare(elsewhere.run(None, feeds), feeds, wanted)
    return verdicts[0]


def is_documented_refusal(message):
    return "runtimes disagree on" in message or "(an input of unknown rank)" in message


def assert_family(family, seeds=40):
    verdicts, faults = [], []
    for seed in range(int(os.environ.get("HEADRACE_SEEDS", seeds))):
        try:
            verdicts.append(check(drawn(family, seed)))
        except Exception as error:
            faults.append((seed, error))
    if faults:
        seed, error = faults[0]
        failed = [seed for seed, _ in faults]
        raise AssertionError(f"seeds {failed} fail; the first:\n{drawn(family, seed)}") from error
    assert verdicts.count("agreed") > len(verdicts) / 2, verdicts
