"""The engine's warnings, as Python's."""

import warnings


def warn(messages: list[str], category: type[Warning] = UserWarning) -> None:
    """Issue each one at the line that called the public function or method that calls this."""
    for message in messages:
        warnings.warn(message, category, stacklevel=3)
