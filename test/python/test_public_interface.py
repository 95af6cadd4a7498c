"""What is released stays: the Python names and signatures, the flags and the JSON keys.

public_interface.txt lists them. Add what is new, and never remove or change a name.
"""

import inspect
import json
import re
from pathlib import Path

import numpy as np
import pytest

import headrace as hr

LINES = Path(__file__).with_name("public_interface.txt").read_text("utf-8").splitlines()
# Only the package makes these, so their constructors are no promise.
MADE_FOR_YOU = (
    hr.Node,
    hr.Value,
    hr.Op,
    hr.Rewriter,
    hr.DeviceTensor,
    hr.data.Dataset,
    hr.data.Elements,
)
# Their keys are names from the graph or of passes.
MAPS = {"ops", "rewrites", "options", "methods"}


def expect(kind, found):
    assert sorted(found) == sorted(line for line in LINES if line.startswith(f"{kind} "))


def parameters(function):
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        return ""
    bare = [
        parameter.replace(annotation=inspect.Parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
    ]
    return str(inspect.Signature(bare))


def members(name, item, example):
    if issubclass(item, Exception):
        yield f"{name}({', '.join(base.__name__ for base in item.__bases__)})"
    elif issubclass(item, tuple):
        yield f"{name}({', '.join(item._fields)})"
    else:
        yield name + ("" if item in MADE_FOR_YOU else parameters(item.__init__))
        for member in {*vars(item), *getattr(example, "__dict__", ())}:
            if not member.startswith("_"):
                yield f"{name}.{member}{parameters(getattr(item, member, None))}"


def python_names():
    graph = hr.Graph()
    examples = {type(x): x for x in (graph, graph.constant(1), hr.data.Dataset.range(1))}
    for prefix, module in [("hr", hr), ("hr.data", hr.data)]:
        # The backend is a module of its own, and is there only once it has been imported.
        shown = [name for name in dir(module) if name[0] != "_" and name != "onnx_backend"]
        assert sorted(module.__all__) == shown
        for name in module.__all__:
            item = getattr(module, name)
            if inspect.isclass(item):
                yield from members(f"{prefix}.{name}", item, examples.get(item))
            else:
                yield f"{prefix}.{name}{parameters(item)}"
    yield f"**run: {', '.join(hr._workbench.Run.__annotations__)}"


def test_python_names_and_signatures():
    expect("python", (f"python {name}" for name in python_names()))


def test_flags(headrace):
    found = []
    for command in ["run", "opt", "info", "compare", "check", "prove", "sweep", "passes", "ops"]:
        lines = re.findall(r"^  (-\S+)", headrace(command, "--help").stdout, re.MULTILINE)
        found.append(f"flags {command}: {' '.join(sorted(','.join(lines).split(',')))}")
    expect("flags", found)


def keys_of(path, value):
    """A line for each object, with its keys."""
    if isinstance(value, list):
        for item in value:
            yield from keys_of(f"{path}[]", item)
    elif isinstance(value, dict):
        name = path.rpartition(".")[2]
        if name == "signatures":
            for item in value.values():
                yield from keys_of(f"{path}.*", item)
        elif path == name or (name not in {*MAPS, "inputs"} and path != "passes[].rules"):
            yield f"json {path}: {' '.join(sorted(value))}"
            for key, item in value.items():
                yield from keys_of(f"{path}.{key}", item)


@pytest.fixture
def commands(root, tmp_path):
    """By a label, the exit status and the arguments."""
    np.save(tmp_path / "x.npy", np.ones((64, 64), np.float32))
    formula = root / "examples/formula.hr"
    wrong = ["--plugin", root / "examples/plugins/passes.py", "--passes", "drop_zeros"]
    np.save(tmp_path / "zeros.npy", np.full(2, -0.0, np.float32))
    (tmp_path / "zeros.hr").write_text(
        "headrace 1\nx = Placeholder() dtype=float32\nz = Const() value=float32<>[0]\n"
        "y = AddV2(x, z)"
    )
    return {
        "run": (0, "run", formula, "--feed", "x=x.npy", "--profile"),
        "run(dataset)": (0, "run", root / "test/data/captures.pb", "--take", "1"),
        "run(profiled_dataset)": (0, "run", root / "test/data/captures.pb", "--profile"),
        "opt": (0, "opt", formula, "--print-changes", "--explain"),
        "info": (0, "info", root / "test/data/saved_models/functions"),
        "check": (0, "check", formula),
        "check(random)": (0, "check", "--random", "1"),
        "check(differs)": (1, "check", formula, *wrong, "--reduce", "small.hr"),
        "check(untested)": (3, "check", formula, "--passes", "tf32"),
        "prove": (0, "prove", "--passes", "simplify.not_not"),
        "compare": (0, "compare", formula, "--passes", "elementwise_fusion", "--ablate"),
        "compare(dataset)": (0, "compare", "generated:filters:2"),
        "compare(differs)": (1, "compare", "zeros.hr", "--feed", "x=zeros.npy", *wrong),
        "sweep": (0, "sweep", formula, "--threads", "1"),
        "passes": (0, "passes"),
        "ops": (0, "ops"),
    }


def test_json_keys(commands, headrace, tmp_path):
    found = set()
    for label, (status, *arguments) in commands.items():
        output = headrace(*arguments, "--json", status=status, cwd=tmp_path).stdout
        found.update(keys_of(label, json.loads(output)))
    expect("json", found)
