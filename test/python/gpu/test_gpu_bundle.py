"""The logic of the bundle's script, with stand-ins for the programs that it runs."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import pytest

TEST_PARTS = ["op-table", "random-graphs", "kernels", "runtime", "memcheck", "racecheck"]
PARTS = [*TEST_PARTS, "python", "benchmarks", "race", "models", "models-32", "profile", "cores"]
OK = "echo '[       OK ] All/OpTable.Case/1 (3 ms)'"
SKIP = "printf 'a.cc:1: Skipped\\nno card\\n[  SKIPPED ] OpTable.Case (0 ms)\\n'"


class Bundle:
    """Everything in it passes, until a test replaces a program."""

    def __init__(self, folder, script):
        self.folder = folder
        self.out = folder / "logs"
        self.write(f"python/headrace/_native.cpython-3{sys.version_info.minor}-x86_64.so", "")
        shutil.copy(script, folder / "check")
        self.program("bin/headrace", "")
        self.tests(OK)
        self.program("tools/compute-sanitizer", 'while [ ! -x "$1" ]; do shift; done; exec "$@"')
        self.benchmarks('{"name": "cuda/a"}')
        self.python_test("assert True")
        self.race("latency: geomean 2.00x", 0)
        self.module("gpu_race/profile", "kernels of 2 rows", 0)
        self.module("cores/__main__", "efficiency on 2 cores", 0)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def program(self, name, body):
        self.write(name, f"#!/bin/sh\n{body}\n").chmod(0o755)

    def tests(self, body):
        self.program("bin/headrace_gpu_tests", body)

    def python_test(self, body):
        self.write("source/test/python/test_gpu.py", f"import pytest\ndef test_it(): {body}")

    def benchmarks(self, rows):
        report = f"""echo '{{"benchmarks": [{rows}]}}' > "${{3#*=}}" """
        self.program("bin/headrace_bench", f'echo cuda/a; [ -z "$3" ] || {report}')

    def module(self, name, verdict, status):
        body = f"import sys; print(*sys.argv[1:]); print({verdict!r}); exit({status})"
        self.write(f"python/bench/{name}.py", body)

    def race(self, verdict, status):
        self.module("gpu_race/__main__", verdict, status)

    def log(self, name):
        return (self.out / f"{name}.log").read_text()

    def check(self, *arguments, status, **variables):
        """The table, as (result, detail) by part."""
        environment = {
            "PATH": f"{self.folder / 'tools'}:{os.defpath}",
            "HEADRACE_CUDA_MODULE": "stand-in",
        }
        script = [sys.executable, self.folder / "check", "--out", self.out, "--jobs=3"]
        self.done = subprocess.run(
            [*script, *arguments], env=environment | variables, capture_output=True, text=True
        )
        assert self.done.returncode == status, self.done.stdout + self.done.stderr
        rows = re.findall(r"^(\S+) +(\S+|TIMED OUT) +\d+\.\d  (.*)", self.done.stdout, re.MULTILINE)
        return {part: (result, detail) for part, result, detail in rows}


@pytest.fixture
def bundle(tmp_path, root):
    return Bundle(tmp_path / "moved bundle", root / "scripts/check-gpu-bundle")


def results(table):
    return {part: result for part, (result, _) in table.items()}


def test_runs_every_part_and_keeps_the_table(bundle):
    table = bundle.check(status=0)
    assert results(table) == dict.fromkeys(PARTS, "passed")
    assert table["op-table"][1] == "3 passed, 0 skipped, 0 failed"
    assert table["runtime"][1] == "1 passed, 0 skipped, 0 failed"
    assert table["race"][1] == "latency: geomean 2.00x"
    assert bundle.done.stdout.endswith((bundle.out / "summary.txt").read_text())


def test_only_the_cores_are_timed_without_a_gpu(bundle):
    table = bundle.check(status=0, HEADRACE_CUDA_MODULE="", CUDA_VISIBLE_DEVICES="")
    assert results(table) == dict.fromkeys(PARTS, "skipped") | {"cores": "passed"}


def test_one_word_names_all_the_tests_and_one_file_holds_the_logs(bundle):
    archive = bundle.folder / "logs.tar.gz"
    assert set(bundle.check("tests", "--archive", archive, status=0)) == {*TEST_PARTS, "python"}
    with tarfile.open(archive) as packed:
        assert {"logs/summary.txt", "logs/python.log"} <= set(packed.getnames())


def test_a_race_has_its_own_rows_options_and_limit_however_long_is_allowed(bundle):
    bundle.check("models-32", "--seconds=9000", "--race=--tokens 128", status=0)
    assert "--name=models-32 --groups models-32 --tokens 128" in bundle.log("models-32")
    assert 240 < int(re.search(r"--seconds=(\d+)", bundle.log("models-32"))[1]) < 480


def test_the_profile_races_only_if_it_must(bundle):
    bundle.check("profile", status=0)
    assert "--groups fusion kernels\n" in bundle.log("profile-race")
    assert "profile-race.json" in bundle.log("profile")
    earlier = bundle.write("logs/models.json", "")
    bundle.race("latency: 1 errors", 1)
    bundle.check("profile", status=0)
    assert str(earlier) in bundle.log("profile")
    bundle.check("profile", "--only=ResNet", status=1)
    assert "--groups fusion kernels models models-32" in bundle.log("profile-race")


def test_a_part_that_only_skipped_has_not_passed(bundle):
    bundle.tests(SKIP)
    bundle.benchmarks('{"name": "a", "error_occurred": true, "error_message": "skipped: no card"}')
    bundle.python_test("pytest.skip()")
    bundle.race("no card", 77)
    bundle.module("cores/__main__", "no card", 77)
    table = bundle.check(status=77)
    assert results(table) == dict.fromkeys(PARTS, "skipped")
    assert table.pop("python")[1].startswith("1 skipped")
    assert all(detail.endswith("no card") for _, detail in table.values())


def test_runs_one_part_in_shards_with_the_libraries_of_wheels(bundle):
    library = bundle.write("site/nvidia/cu13/lib/libcudart.so.13", "")
    variables = "$GTEST_SHARD_INDEX/$GTEST_TOTAL_SHARDS $1 $HEADRACE_SOURCE_DIR $LD_LIBRARY_PATH"
    bundle.tests(f'echo "{variables}"; {OK}')
    assert list(bundle.check("op-table", status=0, PYTHONPATH=bundle.folder / "site")) == [
        "op-table"
    ]
    for shard in range(3):
        assert (
            (bundle.out / f"op-table-{shard}.log")
            .read_text()
            .startswith(
                f"{shard}/3 --gtest_filter=*OpTable*.* {bundle.folder}/source {library.parent}"
            )
        )


def test_uses_its_own_cpp_library_only_where_the_hosts_is_too_old(bundle):
    bundle.tests(f'echo "$LD_LIBRARY_PATH"; {OK}')
    for complaint in ["", "version GLIBCXX_3.4.30 not found"]:
        bundle.program("bin/headrace", f"echo {complaint} >&2")
        bundle.check("runtime", status=0)
        assert ("lib/compiler" in (bundle.out / "runtime-0.log").read_text()) == bool(complaint)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("echo '[  FAILED  ] A/Op.Bad/1, where GetParam() = 2 (1 ms)'; exit 1", "A/Op.Bad/1"),
        (f"{OK}; [ $GTEST_SHARD_INDEX != 1 ] || exit 9", "exit status 9, see op-table-1.log"),
        ("", "no test ran"),
    ],
)
def test_a_failure_does_not_stop_later_parts(bundle, body, words):
    bundle.tests(body)
    table = bundle.check("op-table", "race", status=1)
    assert results(table) == {"op-table": "FAILED", "race": "passed"}
    assert words in table["op-table"][1]


def test_stops_a_slow_part_with_its_children_and_leaves_time_for_the_next(bundle):
    bundle.tests("sleep 60 & echo $!; wait")
    start = time.monotonic()
    table = bundle.check("runtime", "race", "--seconds=6", status=1)
    assert time.monotonic() - start < 30
    assert results(table) == {"runtime": "TIMED OUT", "race": "passed"}
    child = Path("/proc", (bundle.out / "runtime-0.log").read_text().strip(), "cmdline")
    assert not child.exists() or not child.read_bytes()


@pytest.mark.parametrize(
    ("body", "result", "status"),
    [
        ("echo '========= Error: Device not supported'; exit 1", "skipped", 77),
        (f"{OK}; echo '========= ERROR SUMMARY: 2 errors'; exit 1", "FAILED", 1),
    ],
)
def test_tells_a_refused_sanitizer_from_its_findings(bundle, body, result, status):
    bundle.program("tools/compute-sanitizer", body)
    assert results(bundle.check("memcheck", status=status)) == {"memcheck": result}


def test_an_error_in_a_benchmark_or_the_race_fails(bundle):
    error = '{"name": "cuda/b", "error_occurred": true, "error_message": "launch failed"}'
    bundle.benchmarks(f'{{"name": "cuda/a"}}, {error}')
    bundle.race("latency: geomean 2.00x; 1 errors", 1)
    assert bundle.check("benchmarks", "race", status=1) == {
        "benchmarks": ("FAILED", "cuda/b: launch failed"),
        "race": ("FAILED", "latency: geomean 2.00x; 1 errors"),
    }


def test_a_failing_python_test_fails(bundle):
    bundle.python_test("assert False")
    assert results(bundle.check("python", status=1)) == {"python": "FAILED"}


def test_skips_the_race_under_another_python(bundle):
    [module] = bundle.folder.glob("python/headrace/*.so")
    module.rename(module.with_name("_native.cpython-39-x86_64.so"))
    assert "Python 3.9" in bundle.check("race", status=77)["race"][1]


def test_refuses_an_unknown_part(bundle):
    bundle.check("optable", status=2)
    assert "no part is named optable" in bundle.done.stderr
