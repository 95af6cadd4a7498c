"""Sweeps each workload from one core to all, and gives its efficiency. It needs no GPU.

The last line of output is the verdict. The exit status is 1 if results differ between settings
or nothing was timed, and 77 if there is only one core.
"""

import argparse
import re
import sys
import time
from pathlib import Path

from .report import Report, Result, core_counts, describe_machine
from .workloads import WORKLOADS

SKIPPED_STATUS = 77


def main() -> int:
    parser = argparse.ArgumentParser(prog="cores", description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for workloads")
    parser.add_argument("--seconds", type=float, default=240, help="later workloads are skipped")
    parser.add_argument("--out", type=Path, default=Path("build/cores"))
    options = parser.parse_args()
    deadline = time.monotonic() + options.seconds
    try:
        results = [Result(x) for x in WORKLOADS if re.search(options.only, x.title)]
        options.out.mkdir(parents=True, exist_ok=True)
    except (re.error, OSError) as error:
        parser.error(str(error))
    report = Report(describe_machine(), results)
    if not results or report.machine["cores"] == 1:
        print("there is only one core" if results else f"no workload matches {options.only!r}")
        return SKIPPED_STATUS

    for result in results:
        if time.monotonic() < deadline:
            result.sweep = result.workload.sweep(core_counts(report.machine["cores"]))
        report.write(options.out)
    print(f"{report.table()}\n\nWritten to {options.out}: cores.json, cores.md")
    print(report.headline())
    sweeps = [result.sweep for result in results if result.sweep]
    return int(not sweeps or not all(sweep["ok"] for sweep in sweeps))


if __name__ == "__main__":
    sys.exit(main())
