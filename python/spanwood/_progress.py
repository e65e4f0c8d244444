"""The progress bar of long jobs."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# The seconds before a job gets a bar, and between two drawings of it.
_DELAY, _INTERVAL = 0.5, 0.2
_WIDTH = 24

_is_on = False
_is_verbose = ContextVar("verbose", default=False)


class show_progress:
    """Show a bar, in a terminal or a notebook, for each job that takes over half a second.

    Call it to turn bars on or off for the whole process, or use it in a ``with`` statement, which
    puts the earlier setting back.

    Parameters
    ----------
    on : bool, default=True
        Whether to show bars.

    Examples
    --------
    >>> import spanwood
    >>> with spanwood.show_progress():
    ...     model = spanwood.HDBSCAN(2).fit([[0], [1], [9], [10]])
    """

    def __init__(self, on: bool = True) -> None:
        global _is_on
        self._before, _is_on = _is_on, bool(on)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        show_progress(self._before)

    def __repr__(self) -> str:
        return f"<progress bars are {'on' if _is_on else 'off'}>"


@contextmanager
def verbose(on: bool) -> Iterator[None]:
    """Show bars for the jobs of this thread within the block, if `on`."""
    token = _is_verbose.set(on)
    try:
        yield
    finally:
        _is_verbose.reset(token)


class Bar:
    """One job's line, which the engine updates and closes."""

    def __init__(self) -> None:
        self._start, self._drawn = time.monotonic(), False
        self._next = self._start + _DELAY

    def update(self, stage: str, fraction: float) -> None:
        if (now := time.monotonic()) >= self._next:
            self._next = now + _INTERVAL
            self._draw(
                f"{stage:<14} [{'#' * int(_WIDTH * fraction):<{_WIDTH}}] {fraction:4.0%}", ""
            )

    def close(self) -> None:
        if self._drawn:
            self._draw("ended after", "\n")

    def _draw(self, text: str, end: str) -> None:
        line, self._drawn = f"{text} {time.monotonic() - self._start:.1f} s", True
        print(f"\r{line:<{_WIDTH + 32}}", end=end, file=sys.stderr, flush=True)


def new_bar() -> Bar | None:
    """Return a bar for a job that is starting, if they are on."""
    return Bar() if _is_on or _is_verbose.get() else None
