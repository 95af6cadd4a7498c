"""What one runtime takes to load a model and run it, in a process of its own."""

import importlib
import json
import re
import subprocess
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from .rows import Row
from .runtimes import CORES, LOADERS, MODULES

RUNS = 3  # the later ones have whatever the first has cached


@dataclass
class Start:
    seconds: float  # from opening the file to the first result
    peak_bytes: int  # resident, of the whole process


def measure_start(runtime: str, row: Row) -> Start:
    command = [sys.executable, "-m", __name__, runtime, str(row.model), str(row.inputs)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return Start(**json.loads(done.stdout.splitlines()[-1]))


def _measure_here(runtime: str, row: Row) -> Start:
    importlib.import_module(MODULES[runtime])
    feeds = row.feeds()
    began = time.perf_counter()
    run = LOADERS[runtime](row.model, CORES)
    run(feeds)
    seconds = time.perf_counter() - began
    for _ in range(RUNS - 1):
        run(feeds)
    # Not getrusage, whose figure starts from the parent's.
    [kibibytes] = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return Start(seconds, int(kibibytes) << 10)


if __name__ == "__main__":
    asked = Row("", Path(sys.argv[2]), Path(sys.argv[3]))
    print(json.dumps(asdict(_measure_here(sys.argv[1], asked))))
