"""The entry point of the executable."""

import gc
import signal
import sys


def run() -> int:
    """Run the command line, and return its exit status."""
    # Until the command's handler is installed, Ctrl-C would print the traceback of an import.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Records hold no cycles, and scanning them for cycles would take a third of the time.
    gc.set_threshold(200_000, 100, 100)
    from nlpcli.cli.main import main

    gc.freeze()  # The collections at exit skip the objects of the modules imported so far.
    return main()


if __name__ == "__main__":
    sys.exit(run())
