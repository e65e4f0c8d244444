"""The command, where `scripts/test` builds it."""

import os
from pathlib import Path

TARGET = Path(__file__).parents[1] / os.environ.get("CARGO_TARGET_DIR", "target")
COMMAND = str(TARGET / "quick" / "spanwood")
