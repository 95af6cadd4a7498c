"""The `headrace` command."""

import signal
import sys

from . import _native, load_plugin


def main() -> int:
    # The program is native code, which Python's own handlers for these would never interrupt.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return _native.run_program(sys.argv[1:], load_plugin)


if __name__ == "__main__":
    sys.exit(main())
