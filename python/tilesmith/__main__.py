"""The `tilesmith` command."""

import os
import signal
import sys

from tilesmith._command import PROGRAM


def main() -> None:
    # Python ignores these, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execv(PROGRAM, ["tilesmith", *sys.argv[1:]])


if __name__ == "__main__":
    main()
