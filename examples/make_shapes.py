"""Write shapes.csv beside this script: six dense shapes in a haze of noise."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

# Points are complex numbers here: x is the real part and y the imaginary.
Points = NDArray[np.complex128]

rng = np.random.default_rng(7)


def blur(count: int, width: float) -> Points:
    """Return a round Gaussian cloud at the origin."""
    return rng.normal(0, width, count) + 1j * rng.normal(0, width, count)


def arc(count: int, radius: float, start: float, end: float) -> Points:
    """Return part of a circle, between two angles given in turns."""
    return radius * np.exp(2j * np.pi * np.linspace(start, end, count))


def main() -> None:
    """Draw the shapes, shuffle the rows and save them."""
    spiral = arc(900, 1, 0, 1.3) * np.linspace(0.55, 2.9, 900)
    x = np.linspace(0.6, 13.4, 700)
    curves = [
        3.6 + 6.3j + spiral,
        3.6 + 6.3j - spiral,
        10.7 + 6.3j + arc(800, 2.3, 0, 1),
        x + 1j * (1.4 + 0.6 * np.sin(1.4 * x)),
    ]
    shapes = [curve + blur(len(curve), 0.08) for curve in curves]
    shapes += [10.7 + 6.3j + blur(300, 0.35), 7.3 + 9.2j + blur(150, 0.2)]
    noise = rng.uniform(0, 14, 350) + 1j * rng.uniform(0, 10, 350)
    points = rng.permutation(np.concatenate([*shapes, noise]))
    table = np.column_stack([points.real, points.imag])
    path = Path(__file__).with_name("shapes.csv")
    np.savetxt(path, table, fmt="%.3f", delimiter=",", header="x,y", comments="")


if __name__ == "__main__":
    main()
