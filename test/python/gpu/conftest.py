import os
import subprocess
import sys
from pathlib import Path

import pytest

import headrace as hr

EMULATED = Path(hr.__file__).parents[2] / "lib" / "libheadrace_cuda_emulated.so"


@pytest.fixture(params=["gpu", "emulated"])
def python(request, root):
    """Runs Python in a process of its own, since the back end is chosen once."""
    environment = dict(os.environ)
    if request.param == "emulated":
        if not EMULATED.exists():
            pytest.skip("this build has no stand-in for a GPU")
        environment["HEADRACE_CUDA_MODULE"] = str(EMULATED)
    else:
        try:
            hr.Session(hr.Graph(), device="cuda")
        except hr.Error as error:
            pytest.skip(str(error))

    def run(*arguments):
        done = subprocess.run(
            [sys.executable, *arguments], env=environment, cwd=root, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
