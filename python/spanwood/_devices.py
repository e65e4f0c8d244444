"""The devices that can run."""

from _spanwood import nvrtc

from . import _native


def devices() -> list[str]:
    """Return the names of the usable devices, as the `device` parameter takes them."""
    nvrtc.offer()
    return _native.devices()
