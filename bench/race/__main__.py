"""Times Headrace against TensorFlow on the same GraphDefs."""

import argparse
import os
import platform
import re
import sys
from pathlib import Path
from typing import Any

import tensorflow as tf

import headrace as hr

from .fusion import FusionRow, fusion_rows, race_fusion
from .guide_rows import GuideRow, guide_rows, race_guide
from .model_report import model_results, model_tables
from .model_rows import model_rows
from .models import race_models
from .pipelines import PipelineRow, pipeline_goals, pipeline_rows, race_pipeline
from .report import Result, summary_table, write_report
from .scale import ScaleRow, race_scale, scale_rows
from .sides import check_agreement, headrace_side, tensorflow_side
from .timing import STREAMING_BYTES, bandwidth_share, median_seconds, memory_bandwidth
from .workloads import Row, all_rows


def race(row: Row, blocks: int, bandwidth: dict[str, float]) -> Result:
    with tf.Graph().as_default() as graph:
        model = row.build()
    ours = headrace_side(graph.as_graph_def(), row, model)
    # Only a kernel can use intra-op threads, and a large one always gains from them.
    intras = (0, 1) if 0 < model.bytes_read < STREAMING_BYTES else (0,)
    theirs = [
        tensorflow_side(graph, row, model, inter, intra)
        for inter in row.tensorflow_threads
        for intra in intras
    ]
    for side in theirs:
        check_agreement(ours, side, model)

    # A short heat picks TensorFlow's two best settings, and the better of them in the race counts.
    heat = median_seconds([side.step for side in theirs], 3)
    finalists = [theirs[i] for i in sorted(range(len(theirs)), key=heat.__getitem__)[:2]]
    seconds, *their_seconds = median_seconds([side.step for side in [ours, *finalists]], blocks)
    best = min(their_seconds)

    share = bandwidth_share(model.bytes_read, model.bytes_written, seconds, bandwidth)
    setting = finalists[their_seconds.index(best)].setting
    return Result(row.group, row.name, seconds, best, setting, best / seconds, share)


def describe_machine() -> dict[str, Any]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "cpu": model[1] if model else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "python": platform.python_version(),
        "headrace": hr.__version__,
        "tensorflow": tf.__version__,
        "bytes_per_second": memory_bandwidth(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="race", description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for 'group: row name'")
    parser.add_argument("--blocks", type=int, default=15, help="timed blocks for each side")
    parser.add_argument("--out", type=Path, default=Path("build/race"))
    parser.add_argument("--no-onnx", action="store_true", help="race models without ONNX Runtime")
    parser.add_argument("--no-memory", action="store_true", help="skip the models' peak memory")
    options = parser.parse_args()
    rows: list[Row | FusionRow | PipelineRow | GuideRow | ScaleRow] = [
        *all_rows(),
        *fusion_rows(),
        *pipeline_rows(),
        *guide_rows(),
        *scale_rows(),
    ]
    rows = [row for row in rows if re.search(options.only, f"{row.group}: {row.name}")]
    models = model_rows(options.only)
    if not rows and not models:
        parser.error(f"no row matches {options.only!r}")

    tf.get_logger().setLevel("ERROR")
    machine = describe_machine()
    print(machine)
    results: list[Result] = []
    for row in rows:
        if isinstance(row, PipelineRow):
            raced = race_pipeline(row, options.blocks)
        elif isinstance(row, GuideRow):
            raced = race_guide(row, options.blocks)
        elif isinstance(row, ScaleRow):
            raced = [race_scale(row, options.blocks)]
        elif isinstance(row, FusionRow):
            row.save_graph(options.out / "graphs")
            raced = [race_fusion(row, options.blocks, machine["bytes_per_second"])]
        else:
            raced = [race(row, options.blocks, machine["bytes_per_second"])]
        for result in raced:
            print(result.table_line(), flush=True)
        results += raced
    outcomes = race_models(models, options.blocks, not options.no_onnx, not options.no_memory)
    results += model_results(outcomes)
    tables = [summary_table(results), pipeline_goals(results), *model_tables(outcomes)]
    summary = "\n\n".join(table for table in tables if table)
    write_report(results, summary, machine, options.out)
    print(f"\n{summary}\n\nWritten to {options.out}: race.json, race.md, race.png")
    if failed := [outcome.row.name for outcome in outcomes if outcome.failure]:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
