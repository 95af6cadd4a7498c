"""Counts the wrong passes that `hr.check` catches with no feeds, and the sound ones it accepts."""

import argparse
import sys

import headrace as hr

from . import CASES, verdict_of


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.mutations", description=__doc__)
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="the cases with TEXT in the name"
    )
    only = parser.parse_args().only
    cases = [case for case in CASES if only in case.name]
    if not cases:
        parser.error(f"no case has {only!r} in its name")

    caught = accepted = 0
    for case in cases:
        try:
            verdict = verdict_of(case)
        except hr.Error as error:  # counts against `check`, and must not hide the other cases
            verdict = f"error: {str(error).splitlines()[-1]}"
        if verdict != case.expected:
            mistake = "miss" if case.is_wrong else "false alarm"
            print(f"{mistake}: {case.name} ({verdict}). {case.summary}", flush=True)
        elif case.is_wrong:
            caught += 1
        else:
            accepted += 1

    wrong = sum(case.is_wrong for case in cases)
    print(f"caught {caught} of {wrong} wrong passes")
    print(f"accepted {accepted} of {len(cases) - wrong} sound passes")
    return 0


if __name__ == "__main__":
    sys.exit(main())
