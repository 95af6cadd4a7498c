"""The program that ncu watches: one warm run of each side in a job, with a marker after it."""

import json
import sys
import time
import traceback
from pathlib import Path

import torch

from .card import make_marker
from .entrants import entrants_of, set_up_peers, warm_side
from .rows import ModelSettings, all_rows


def main(job_file: str) -> None:
    job = json.loads(Path(job_file).read_text())
    deadline = time.monotonic() + job["seconds"]
    mark = make_marker()
    with torch.cuda.profiler.profile():
        mark()
    for title, name in job["runs"]:
        if time.monotonic() > deadline:
            return
        models = ModelSettings(**job["settings"][title])
        set_up_peers(models)
        [problem] = [row.make_problem() for row in all_rows(models) if row.title == title]
        try:
            step = warm_side(entrants_of(problem)[name], problem, "cuda").step
        except Exception:  # each runtime has its own kinds
            traceback.print_exc()
        else:
            with torch.cuda.profiler.profile():
                step()
        with torch.cuda.profiler.profile():
            mark()


if __name__ == "__main__":
    main(sys.argv[1])
