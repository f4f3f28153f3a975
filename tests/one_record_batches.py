"""nlpcli with a batch for each line and workers from the start, so that a small input acts as a large one."""

import os
import sys

from nlpcli.cli.main import main
from nlpcli.execution import runner
from nlpcli.records import Source

FORK_MARKER = "<worker started>"

if __name__ == "__main__":
    original_map = Source.map
    Source.map = lambda source, function: original_map(source.replace(batch_bytes=1), function)
    runner._SECONDS_BEFORE_WORKERS = -1
    os.register_at_fork(after_in_parent=lambda: os.write(2, FORK_MARKER.encode()))
    sys.exit(main())
