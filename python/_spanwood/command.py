"""The `spanwood` command."""

import os
import signal
import sys
from importlib.machinery import ExtensionFileLoader, ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType

from . import nvrtc


def main() -> int:
    """Run the command line as the Rust binary does, and return its exit status."""
    # Python would keep Ctrl-C until the command ends. A shell's wish to ignore it stands.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    _fill_closed_streams()
    nvrtc.offer()
    status: int = _engine().main(sys.argv)
    return status


def _fill_closed_streams() -> None:
    """Otherwise an output file could get standard error's number, and its messages."""
    while (lowest := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(lowest)


def _engine() -> ModuleType:
    """Load the second module of `spanwood._native`'s library, without importing `spanwood`."""
    package = find_spec("spanwood")
    library = package and PathFinder.find_spec("_native", package.submodule_search_locations)
    if library is None or library.origin is None:
        raise ImportError("spanwood._native was not found; install spanwood again")
    loader = ExtensionFileLoader("_command", library.origin)
    module = module_from_spec(ModuleSpec(loader.name, loader, origin=loader.path))
    loader.exec_module(module)
    return module
