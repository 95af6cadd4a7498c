"""The example plugins, built as a project of their own against the installed package."""

import json
import multiprocessing
import shutil
import subprocess
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

import headrace as hr

ROOT = Path(__file__).parents[3]
FORMULA = ROOT / "examples/formula.hr"


def run(*command, status=0):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    run("cmake", "--install", ROOT / "build", "--prefix", folder / "prefix")
    shutil.copytree(ROOT / "examples/plugins", folder / "source")
    run("cmake", "-S", folder / "source", "-B", folder, f"-DCMAKE_PREFIX_PATH={folder}/prefix")
    run("cmake", "--build", folder, "--parallel")
    return folder


def test_the_installed_program_loads_a_pass(built):
    plugin = ["--plugin", built / "libsquare_to_mul.so", "--passes", "square_to_mul"]
    assert "square = Mul(same, same)" in run(built / "prefix/bin/headrace", "opt", FORMULA, *plugin)
    assert "bit for bit" in run(built / "prefix/bin/headrace", "check", FORMULA, *plugin)


def test_built_in_passes_can_be_copied_into_a_plugin(built, tmp_path):
    source = "#include <headrace/plugin.h>\n"
    for path in ["cleanup/cse.cc", "fusion/elementwise_fusion.cc"]:
        name, text = Path(path).stem, (ROOT / "passes" / path).read_text("utf-8")
        text = text.replace('#include "passes/builtin_passes.h"', "")
        source += text.replace(f"{name}_pass", f"my_{name}").replace(f'"{name}"', f'"my_{name}"')
    source += """HEADRACE_PLUGIN(registries) {
        registries.passes.add(headrace::my_cse());
        registries.passes.add(headrace::my_elementwise_fusion());
    }"""
    (tmp_path / "copies.cc").write_text(source)
    plugin, prefix = tmp_path / "copies.so", built / "prefix"
    flags = ["-std=c++20", "-shared", "-fPIC", f"-I{prefix}/include", f"-L{prefix}/lib"]
    run("c++", *flags, tmp_path / "copies.cc", "-lheadrace", "-o", plugin)

    graph = tmp_path / "twins.hr"
    graph.write_text(FORMULA.read_text("utf-8") + "twin = Neg(x)\nz = Mul(twin, y)\n")

    def optimized(passes):
        return run(prefix / "bin/headrace", "opt", graph, "--plugin", plugin, "--passes", passes)

    assert optimized("my_cse,my_elementwise_fusion") == optimized("cse,elementwise_fusion")
    assert optimized("my_cse") != optimized("none") != optimized("my_elementwise_fusion")


def test_a_plugins_op_runs_and_is_expanded_on_export(built):
    for _ in range(2):
        hr.load_plugin(built / "libfuse_mul_add.so")
    fused = hr.optimize(hr.load(FORMULA), "fuse_mul_add")
    assert fused.node("cubic").op == "MulAdd"
    assert hr.load(fused.to_graph_def()).node("cubic").op == "AddV2"
    assert hr.optimize(hr.load(FORMULA), "fuse_mul_add:min_size=9999").node("cubic").op == "AddV2"
    report = hr.check(FORMULA, "fuse_mul_add")
    assert (report["ok"], report["exact"], report["worst_error"] > 0) == (True, False, True)


def test_a_plugin_reaches_a_worker(built):
    hr.load_plugin(built / "libfuse_mul_add.so")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert hr.check(FORMULA, "fuse_mul_add", executor=pool)["ok"]


def test_a_plugins_op_is_listed(built):
    ops = run(
        built / "prefix/bin/headrace", "ops", "--json", "--plugin", built / "libfuse_mul_add.so"
    )
    assert {op["name"]: op["devices"] for op in json.loads(ops)}["MulAdd"] == ["cpu"]


def test_what_is_no_plugin_of_this_version_is_refused(built, tmp_path):
    for name, symbol in [("old", "headrace_plugin_v1"), ("other", "something")]:
        (tmp_path / "a.cc").write_text(f'extern "C" void {symbol}() {{}}')
        run("c++", "-shared", "-fPIC", tmp_path / "a.cc", "-o", tmp_path / f"{name}.so")
    for name, message in [
        ("old.so", "built for plugin API version 1, but this is version 2"),
        ("other.so", "not a plugin"),
        ("a.cc", "cannot be loaded"),
        ("absent.so", "no such file"),
        ("passes.py", "python -m headrace"),
    ]:
        assert message in run(
            built / "prefix/bin/headrace", "passes", "--plugin", tmp_path / name, status=2
        )
