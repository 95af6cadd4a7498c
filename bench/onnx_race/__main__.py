"""Times Headrace against the faster of ONNX Runtime and OpenVINO, on the same ONNX models."""

import argparse
import functools
import itertools
import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ..race.timing import settled_median_seconds
from .fresh_process import measure_start
from .limits import Limits, measure_limits, work_of
from .report import HEADING, Result, summary
from .rows import Row, all_rows
from .runtimes import CORES, HEADRACE, LOADERS, ONNX_RUNTIME, OPENVINO, Run

SMALL_MODEL_BYTES = 8 << 20  # may run faster on one thread, so each side gets the better of both
FLOAT_TOLERANCE = 2e-3
QUANTIZED_TOLERANCE = 0.15  # a last bit moves a value to the next integer

Entrant = tuple[str, Run]


def entrants_for(model: Path) -> list[Entrant]:
    size = sum(file.stat().st_size for file in model.parent.glob("model.onnx*"))
    entrants = []
    for runtime, load in LOADERS.items():
        for threads in sorted({1, CORES}) if size < SMALL_MODEL_BYTES else [CORES]:
            try:
                entrants.append((runtime, load(model, threads)))
            except RuntimeError as error:
                if runtime != OPENVINO:
                    raise
                print(f"{runtime} does not load {model}: {str(error).strip()[-200:]!r}")
    return entrants


def agrees(got: list[Any], wanted: list[Any], tolerance: float) -> bool:
    """Within a share of each output's largest magnitude."""
    return all(
        ours.shape == theirs.shape
        and np.allclose(ours, theirs, 0, tolerance * np.abs(theirs).max(initial=0.01))
        for ours, theirs in zip(got, wanted, strict=True)
    )


def finishers(row: Row, entrants: list[Entrant]) -> list[Entrant]:
    """Those that give ONNX Runtime's results. We must."""
    feeds = row.feeds()
    wanted = dict(entrants)[ONNX_RUNTIME](feeds)
    is_quantized = b"uantizeLinear" in row.model.read_bytes()
    kept = []
    for runtime, run in entrants:
        try:
            if not agrees(
                run(feeds), wanted, QUANTIZED_TOLERANCE if is_quantized else FLOAT_TOLERANCE
            ):
                raise RuntimeError("its results differ")
            kept.append((runtime, run))
        except RuntimeError as error:
            if runtime != OPENVINO:
                raise RuntimeError(f"{runtime} on {row.name}") from error
            print(f"{runtime} fails on {row.name}: {str(error).strip()[-200:]!r}")
    return kept


def race(row: Row, entrants: list[Entrant], limits: Limits, options: argparse.Namespace) -> Result:
    entrants, feeds = finishers(row, entrants), row.feeds()
    steps = [functools.partial(run, feeds) for _, run in entrants]
    for step in steps:
        step()
    best: dict[str, float] = {}
    for (runtime, _), seconds in zip(
        entrants, settled_median_seconds(steps, options.blocks), strict=True
    ):
        best[runtime] = min(seconds, best.get(runtime, seconds))
    result = Result(row.group, row.name, best, *limits.share(work_of(row), best[HEADRACE]))
    if not options.no_starts:
        result.starts = {runtime: measure_start(runtime, row) for runtime in best}
    return result


def main() -> None:
    parser = argparse.ArgumentParser(prog="onnx_race", description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for 'group: row name'")
    parser.add_argument("--blocks", type=int, default=9, help="timed blocks for each side")
    parser.add_argument("--no-starts", action="store_true", help="skip first result and memory")
    parser.add_argument("--out", type=Path, default=Path("build/onnx-race"))
    options = parser.parse_args()
    rows = [row for row in all_rows() if re.search(options.only, f"{row.group}: {row.name}")]
    if not rows:
        parser.error(f"no row matches {options.only!r}")

    limits = measure_limits()
    lines = [
        f"{CORES} cores, {limits.flops_per_second / 1e9:.0f} GFLOP/s, "
        f"{limits.bytes_per_second / 1e9:.1f} GB/s\n",
        HEADING,
    ]
    print(*lines, sep="\n")
    results = []
    for model, own_rows in itertools.groupby(rows, lambda row: row.model):
        entrants = entrants_for(model)
        for row in own_rows:
            results.append(race(row, entrants, limits, options))
            lines.append(results[-1].table_line())
            print(lines[-1], flush=True)
        del entrants  # before the next model's are loaded
    lines.append(f"\n{summary(results)}\n")
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "race.md").write_text("\n".join(lines))
    record = {"limits": asdict(limits), "results": [asdict(result) for result in results]}
    (options.out / "race.json").write_text(json.dumps(record, indent=1))
    print(f"{lines[-1]}\nWritten to {options.out}: race.md, race.json")


if __name__ == "__main__":
    main()
