"""The node tests that the onnx package generates. Each passes or is refused, but for a few."""

import re
import warnings
from collections import Counter

import numpy as np
import pytest

import headrace as hr
import headrace.onnx_backend as backend
from onnx_helpers import exported, onnx, oracle

# As docs/reference/onnx.md has them.
COUNTS = {"passed": 1924, "refused": 108, "random": 10, "wrong in the reference": 18, "noise": 4}
RANDOM = re.compile(r"test_(bernoulli.*|training_dropout(_default)?(_mask)?)$")
# Their expected values hold the rounding errors of the reference, beyond their own tolerance.
NOISE = re.compile(r"test_(dft_inverse(_opset19)?|attention_4d_causal_fp16(_expanded)?)$")


def is_ordinary(model):
    values = [*model.graph.input, *model.graph.output]
    return all(value.type.tensor_type.elem_type <= onnx.TensorProto.BFLOAT16 for value in values)


@pytest.fixture(scope="module")
def cases():
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [case for case in load_model_tests(kind="node") if is_ordinary(case.model)]


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def feeds_of(case):
    names = [value.name for value in case.model.graph.input]
    return dict(zip(names, (np.asarray(as_array(x)) for x in case.data_sets[0][0]), strict=True))


def matches(case, got, atol=0.0):
    from onnx.backend.test.runner import Runner

    wanted = [as_array(value) for value in case.data_sets[0][1]]
    try:
        Runner.assert_similar_outputs(wanted, got, case.rtol, case.atol + atol)
    except AssertionError:
        return False
    return True


def verdict(case, passes):
    from onnx.reference import ReferenceEvaluator

    try:
        model = backend.prepare(case.model, passes=passes)
    except hr.UnimplementedError:
        return "refused"
    got = model.run(feeds_of(case))
    if RANDOM.match(case.name):
        return "random"
    if matches(case, got):
        return "passed"
    if NOISE.match(case.name):
        assert matches(case, got, 4 * np.finfo(got[0].dtype).eps), case.name
        return "noise"
    reference = ReferenceEvaluator(case.model).run(None, feeds_of(case))
    assert not matches(case, reference), f"{case.name} gives a wrong value"
    return "wrong in the reference"


@pytest.mark.parametrize("passes", ["none", "default"])
def test_passes_or_is_refused(cases, passes):
    assert Counter(verdict(case, passes) for case in cases) == COUNTS


def runs_in_oracle(case):
    try:
        return matches(case, oracle(case.model).run(None, feeds_of(case)))
    except Exception:  # it has many classes of errors, with no base of their own
        return False


def test_exports_are_valid_and_run_wherever_the_originals_do(cases):
    compared = 0
    for case in cases:
        if verdict(case, "none") != "passed":
            continue
        model = exported(hr.load(case.model), "fast")
        if runs_in_oracle(case):
            assert matches(case, oracle(model).run(None, feeds_of(case))), case.name
            compared += 1
    assert compared > 1500


def test_runs_a_single_node():
    node = onnx.helper.make_node("Concat", ["a", "b"], ["c"], axis=0)
    assert backend.run_node(node, [[1, 2], [3]])["c"].tolist() == [1, 2, 3]
