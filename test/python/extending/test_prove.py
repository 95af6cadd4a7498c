"""`prove`: its verdicts, how it says that it reached them, and its counterexamples."""

import shutil

import numpy as np
import pytest

import headrace as hr
from headrace import op

needs_z3 = pytest.mark.skipif(not shutil.which("z3"), reason="Z3 is not installed")
FLOAT = {"dtypes": ["float32"]}
INEXACT = {**FLOAT, "exact": False}


def proof_of(function, timeout=0.5, solver="", reduce="", **options):
    hr.rule(function, name="on_trial", **options)
    return hr.prove("on_trial", timeout=timeout, solver=solver, reduce=reduce)


def total(x):
    return op("Sum", x, [0])


def sum_apart(a, b):
    return total(a + b), total(a) + total(b)


def convolved(x, w, **attrs):
    return op("Conv2D", x, w, strides=[1, 1, 1, 1], padding="SAME", **attrs)


def turned(x):
    return op("Transpose", x, [1, 0])


@pytest.mark.parametrize(
    ("function", "options", "verdict"),
    [
        (lambda a, b, c: (a * b + a * c, a * (b + c)), INEXACT, "rounding"),
        (lambda a, b, c: (a * b + a * c, a * (b + c)), {"dtypes": ["int32"]}, "exact"),
        (lambda a, b, c: ((a @ b) @ c, a @ (b @ c)), INEXACT, "rounding"),
        (lambda a, b: (turned(a @ b), turned(b) @ turned(a)), FLOAT, "exact"),
        (lambda x: (op("Log", op("Softmax", x)), op("LogSoftmax", x)), INEXACT, "rounding"),
        (lambda x: (x + x, x * 2), INEXACT, "exact"),
        (sum_apart, {**INEXACT, "where": lambda a, b: a.shape == b.shape}, "rounding"),
        (
            lambda x, c: (x / c, x * (1 / c.constant)),
            {**INEXACT, "where": lambda c: c.constant > 0},
            "rounding",
        ),
        (lambda x: (-x, 0 - x), {"where": lambda x: x.shape == (12345, 7)}, "untested"),
    ],
)
def test_sound_rules(function, options, verdict):
    report = proof_of(function, **options)
    assert (report["verdict"], report["ok"]) == (verdict, verdict != "untested"), report["reason"]
    assert not report["proved"]
    assert report["counterexample"] is None


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (lambda a, b, c: (a * b + a * c, a * (b + c)), FLOAT),
        (lambda x: (x + 0, x), FLOAT),
        (lambda a, b: (op("Maximum", a, b), op("Maximum", b, a)), FLOAT),
        (sum_apart, INEXACT),
        (lambda a, b: (turned(a @ b), turned(a) @ turned(b)), INEXACT),
        (lambda a, b: (a + b - b, a), INEXACT),
        (lambda x: (op("Relu6", x), op("Relu", x)), INEXACT),
        (lambda x: (op("Exp", op("Log", x)), x), INEXACT),
        (lambda x: (op("Softplus", x), op("Log", op("Exp", x) + 1)), INEXACT),
        (lambda x: (x * 2 // 2, x), {"dtypes": ["int32"]}),
        (lambda x: (x // x, op("OnesLike", x)), {"dtypes": ["int32"]}),
        (lambda x, b, f: (op("BiasAdd", x, b, data_format=f), x + b), FLOAT),
        (lambda x, i, n: (op("GatherV2", x, i, 1, batch_dims=n), op("GatherV2", x, i, 1)), FLOAT),
        (lambda x, w, d: (convolved(x, w, dilations=d), convolved(x, w)), FLOAT),
        (
            lambda x, a, b: (x // a // b, x // (a.constant * b.constant)),
            {
                "dtypes": ["int32"],
                "where": lambda a, b: np.all(a.constant > 0) and np.all(b.constant > 0),
            },
        ),
        (lambda x, axes: (op("Max", -x, axes), -op("Max", x, axes)), INEXACT),
        (lambda x, alpha: (op("LeakyRelu", x, alpha=alpha), op("Maximum", x, x * alpha)), INEXACT),
    ],
)
def test_a_wrong_rule_gets_a_small_counterexample_that_runs(function, options, tmp_path):
    path = tmp_path / "counterexample.hr"
    report = proof_of(function, reduce=path, **options)
    assert (report["verdict"], report["ok"], report["proved"]) == ("wrong", False, False)
    assert path.read_text() == report["counterexample"]
    assert len(hr.load(path)) <= 7
    try:
        assert hr.check(path, "on_trial")["verdict"] == "differs"
    except hr.InvalidArgumentError as error:  # the Rewriter has seen the fault already
        assert "rule 'on_trial'" in str(error)


def test_an_attribute_that_cannot_be_varied_leaves_the_rule_untested():
    signed = hr.composite(lambda x, mode="plus": x + 0 if mode == "plus" else -x, name="signed")
    report = proof_of(lambda x, mode: (signed(x, mode=mode), x + 0), **FLOAT)
    assert (report["verdict"], "the mode of signed" in report["reason"]) == ("untested", True)


def test_few_inputs_are_proved_by_every_bit_pattern():
    report = proof_of(lambda x: (x + x, x * 2), dtypes=["float16", "int8", "float64"])
    assert report["methods"] == {
        "float64": "tested",
        "float16": "every bit pattern",
        "int8": "every bit pattern",
    }
    assert not report["proved"]
    assert proof_of(lambda x: (x + x, x * 2), dtypes=["bfloat16"])["proved"]


def test_every_bit_pattern_finds_the_one_input_that_differs():
    report = proof_of(lambda x: (abs(x), op("SelectV2", x * 7 == 31, 0, abs(x))), dtypes=["int16"])
    assert report["verdict"] == "wrong"


@needs_z3
def test_z3_proves_and_refutes():
    def rare(a, b):
        return a - b, op("SelectV2", a * 7 == 123456789, a, a - b)

    sound = proof_of(lambda a, b: (a + -b, a - b), 20, "z3", dtypes=["float32", "int64"])
    assert (sound["proved"], set(sound["methods"].values())) == (True, {"Z3"})
    assert proof_of(rare, 20, "z3", dtypes=["int64"])["verdict"] == "wrong"


def test_all_built_in_rules_are_exact():
    report = hr.prove("default", timeout=0.05, solver="")
    assert len(report["rules"]) > 50
    assert [(x["rule"], x["reason"]) for x in report["rules"] if x["verdict"] != "exact"] == []


def test_the_command(headrace, root):
    plugin = ["--plugin", root / "examples/plugins/rules.py", "--timeout", "0.5"]
    assert "factor: rounding" in headrace("prove", *plugin, "--passes", "factor").stdout
    assert "Placeholder" in headrace("prove", *plugin, "--passes", "sum_apart", status=1).stdout
    assert "not made of rules" in headrace("prove", "--passes", "cse", status=2).stderr
