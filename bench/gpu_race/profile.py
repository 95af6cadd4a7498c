"""Shows why rows of the race lose on the device: each side's kernels, and their hardware counters.

The last line of output is the verdict. The exit status is 77 if there was nothing to show.
"""

import argparse
import json
import re
import sys
import time
from pathlib import Path
from typing import Any

from .counters import NoCounters, Run, read_counters
from .launches import Launch
from .report import DEVICE_TIME, SKIPPED_STATUS, table_line
from .side import OURS

LOSING = 0.95

RowReport = dict[str, Any]


def _chosen_rows(reports: list[dict[str, Any]], only: str) -> list[RowReport]:
    """The worst first, but whole models last, since counting their kernels takes long."""
    rows = {
        f"{row['group']}: {row['name']}": row | {"models": report["models"]}
        for report in reports
        for row in report["rows"]
        if row["speedup"][DEVICE_TIME]
    }
    chosen: list[RowReport] = [
        {"title": title, "speedup": row["speedup"][DEVICE_TIME], "models": row["models"]}
        | {"seconds": row["seconds"][DEVICE_TIME], "launches": row["launches"], "counters": {}}
        for title, row in rows.items()
        if (re.search(only, title) if only else row["speedup"][DEVICE_TIME] < LOSING)
    ]
    return sorted(chosen, key=lambda row: (row["title"].startswith("models"), row["speedup"]))


def _runs_to_count(row: RowReport) -> list[Run]:
    fastest = min(row["seconds"].keys() - {OURS}, key=row["seconds"].get)
    return [(row["title"], OURS), (row["title"], fastest)]


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return "x".join(map(str, value))
    if isinstance(value, float):
        return f"{value:,.2f}".removesuffix(".00")
    return "" if value is None else str(value)


def _table(by_side: dict[str, list[Launch]]) -> str:
    rows = [{"side": side} | launch for side, launches in by_side.items() for launch in launches]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [table_line(*(_cell(row.get(column)) for column in columns)) for row in rows]
    return "\n".join([table_line(*columns), "|" + "---|" * len(columns), *lines]) if rows else ""


def _write(rows: list[RowReport], folder: Path) -> None:
    pieces = []
    for row in rows:
        times = ", ".join(f"{side} {t * 1e6:,.1f} µs" for side, t in row["seconds"].items())
        pieces += [f"## {row['title']}", f"{row['speedup']:.2f}x: {times}"]
        pieces += [_table(row["launches"]), _table(row["counters"])]
    (folder / "profile.md").write_text("\n\n".join(filter(None, pieces)) + "\n", "utf-8")
    (folder / "profile.json").write_text(json.dumps(rows, indent=1) + "\n")


def _add_counters(rows: list[RowReport], ncu: str, deadline: float) -> str:
    """Says how that went."""
    if not ncu:
        return "counters skipped: ncu is not installed"
    runs = [run for row in rows for run in _runs_to_count(row)]
    try:
        counted = read_counters(ncu, runs, {row["title"]: row["models"] for row in rows}, deadline)
    except NoCounters as error:
        return f"counters skipped: {error}"
    for row in rows:
        row["counters"] = {run[1]: counted[run] for run in _runs_to_count(row) if counted.get(run)}
    return f"counters of {sum(bool(row['counters']) for row in rows)}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="gpu_race.profile", description=__doc__)
    parser.add_argument("reports", nargs="+", type=Path, help="the JSON files that races wrote")
    parser.add_argument("--only", default="", help=f"rows to show, not those under {LOSING}x")
    parser.add_argument("--ncu", default="", help="Nsight Compute's program")
    parser.add_argument("--seconds", type=float, default=240, help="later rows get no counters")
    parser.add_argument("--out", type=Path, default=Path("build/gpu-race"))
    options = parser.parse_args()
    deadline = time.monotonic() + options.seconds
    try:
        reports = [json.loads(path.read_text()) for path in options.reports]
        rows = _chosen_rows(reports, options.only)
        options.out.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError, re.error) as error:
        parser.error(str(error))
    if not rows:
        wanted = f"matches {options.only!r}" if options.only else f"is under {LOSING}x"
        print(f"no row with a device time {wanted}")
        return SKIPPED_STATUS
    _write(rows, options.out)  # in case ncu never returns
    counters = _add_counters(rows, options.ncu, deadline)
    _write(rows, options.out)
    print(f"kernels of {len(rows)} rows; {counters}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
