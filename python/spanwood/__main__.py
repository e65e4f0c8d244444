"""`python -m spanwood` is the `spanwood` command."""

import sys

from _spanwood.command import main

if __name__ == "__main__":
    sys.exit(main())
