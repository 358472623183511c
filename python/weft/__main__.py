"""The weft command."""

import os
import signal
import sys

from . import _weft


def main() -> int:
    # Python's own handling would wait for the command to end.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return _weft.run_command([b"weft", *map(os.fsencode, sys.argv[1:])])


if __name__ == "__main__":
    sys.exit(main())
