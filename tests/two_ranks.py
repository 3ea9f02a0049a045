"""Runs each command of a JSON file in this process. torchrun starts it, so that the tests pay for one start."""

import json
import sys
from pathlib import Path

from framewalk.cli import main

for arguments in json.loads(Path(sys.argv[1]).read_text()):
    sys.argv = ["framewalk", *arguments]
    try:
        main()
    except SystemExit as ending:
        if ending.code != (2 if "out=refused" in arguments else 0):
            raise
