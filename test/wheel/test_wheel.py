"""The wheel in dist/, where users would install it. `make test-wheel` runs these."""

import os
import platform
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
HAS_AVX512 = "avx512_vnni" in Path("/proc/cpuinfo").read_text()
BEST_KERNELS = "avx512" if HAS_AVX512 else "avx2"

# Threads, a product, a compiled loop, protobuf, an image library and ICU's data.
EXERCISE = """
import os
os.environ["HEADRACE_COMPILE"] = "always"
import numpy as np, headrace as hr
graph = hr.Graph()
x = graph.placeholder("x", "float32", [None, 96])
y = hr.op("Tanh", hr.op("MatMul", x, x, transpose_b=True) * 0.01) * 2 + 1
pixels = np.arange(48, dtype=np.uint8).reshape(4, 4, 3)
image = hr.op("DecodePng", hr.op("EncodePng", graph.constant(pixels)))
text = hr.op("UnicodeTranscode", graph.constant(b"\\x82\\xa0"), input_encoding="Shift_JIS",
             output_encoding="UTF-8")
values = np.random.default_rng(0).normal(size=(96, 96)).astype(np.float32)
session = hr.Session(hr.load(graph.to_graph_def()), inter_op_threads=2, intra_op_threads=2)
got = session.run([y.name, image.name, text.name], {"x": values})
np.testing.assert_allclose(got[0], np.tanh(values @ values.T * 0.01) * 2 + 1, atol=1e-5)
np.testing.assert_array_equal(got[1], pixels)
assert np.asarray(got[2]).item() == "\\u3042".encode()
print(hr.kernels)
"""


def run(*command, status=0, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment | variables)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout.strip() if status == 0 else done.stderr


def program(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip(f"no {name}")


@pytest.fixture(scope="module")
def wheel():
    wheels = ROOT.glob(f"dist/headrace-*-cp{VERSION.replace('.', '')}-*manylinux*.whl")
    return max(wheels, key=os.path.getmtime)


@pytest.fixture(scope="module")
def site(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    run(sys.executable, "-m", "pip", "install", "--only-binary=:all:", "--target", folder, wheel)
    return str(folder)


def test_it_carries_its_libraries_and_their_licences(wheel):
    names = "\n".join(zipfile.ZipFile(wheel).namelist())
    for part in ["libs/libtbb-", "libs/libprotobuf-", "avx512/libheadrace.so", "/libtbb-dev"]:
        assert part in names


def test_it_takes_the_widest_kernels_that_can_run(site):
    assert run(sys.executable, "-c", EXERCISE, PYTHONPATH=site) == BEST_KERNELS
    assert run(sys.executable, "-c", EXERCISE, PYTHONPATH=site, HEADRACE_KERNELS="avx2") == "avx2"
    error = run(sys.executable, "-c", EXERCISE, PYTHONPATH=site, HEADRACE_KERNELS="sse", status=1)
    assert "HEADRACE_KERNELS is 'sse'" in error


def test_the_avx512_module_is_linked_to_the_library_beside_it(site):
    [module] = Path(site).glob("headrace/avx512/_native*.so")
    libraries = run("ldd", module)
    assert f"{site}/headrace/avx512/libheadrace.so" in libraries and "not found" not in libraries


def test_an_older_processor_gets_a_message(site):
    command = [program("qemu-x86_64"), "-cpu", "Nehalem", sys.executable, "-c", "import headrace"]
    error = run(*command, PYTHONPATH=site, status=1)
    assert "ImportError: this build needs instruction sets" in error and "avx2" in error


def test_under_valgrind_which_has_no_avx512(site):
    command = [program("valgrind"), "--tool=none", sys.executable, "-c", EXERCISE]
    assert run(*command, PYTHONPATH=site) == "avx2"


def test_in_a_bare_debian_root(site, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("only root can make and enter one")
    release = platform.freedesktop_os_release()["VERSION_CODENAME"]
    run(program("debootstrap"), "--variant=minbase", "--include=python3", release, tmp_path)
    if not (tmp_path / f"usr/bin/python{VERSION}").exists():
        pytest.skip(f"Debian {release} has another Python than {VERSION}")
    shutil.copytree(site, tmp_path / "site")
    command = [program("chroot"), tmp_path, "/usr/bin/python3", "-c", EXERCISE]
    assert run(*command, PYTHONPATH="/site") == BEST_KERNELS


def test_beside_condas_own_tbb_in_either_order(wheel, tmp_path):
    prefix = tmp_path / "env"
    packages = [f"python={VERSION}", "pip", "numpy", "tbb4py"]
    run(program("micromamba"), "create", "-y", "-p", prefix, "-c", "conda-forge", *packages)
    python = prefix / "bin/python"
    run(python, "-m", "pip", "install", wheel)
    theirs = "\nimport tbb\nassert tbb.Pool(2).map(abs, [-1, -2]) == [1, 2]\n"
    assert run(python, "-c", EXERCISE + theirs) == BEST_KERNELS
    assert run(python, "-c", theirs + EXERCISE) == BEST_KERNELS


def test_a_cpp_plugin_builds_against_it(site, tmp_path):
    folder = run(
        sys.executable, "-c", "import headrace as h; print(h.cmake_dir())", PYTHONPATH=site
    )
    run("cmake", "-S", ROOT / "examples/plugins", "-B", tmp_path, f"-Dheadrace_DIR={folder}")
    run("cmake", "--build", tmp_path, "--target", "square_to_mul")
    plugin = ["--plugin", tmp_path / "libsquare_to_mul.so", "--passes", "square_to_mul"]
    command = [sys.executable, "-m", "headrace", "check", ROOT / "examples/formula.hr", *plugin]
    assert "bit for bit" in run(*command, PYTHONPATH=site)
