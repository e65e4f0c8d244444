"""The command, where `scripts/test` builds it, and as the wheel has it."""

import os
import sys
from pathlib import Path

TARGET = Path(__file__).parents[1] / os.environ.get("CARGO_TARGET_DIR", "target")
COMMAND = str(TARGET / "quick" / "spanwood")
# What the wheel's `spanwood` script does.
WHEEL = [
    sys.executable,
    "-c",
    "import sys; from _spanwood.command import main; sys.exit(main())",
]
