"""Taking the picture from a `render` that draws with Matplotlib, as if to show it in a window."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from gpu_core.validation import Array


@contextmanager
def off_screen() -> Iterator[list[Figure]]:
    """Keep `plt.show` from opening a window. Afterwards, the list has the figures that were made, which are closed."""
    backend = plt.get_backend()
    before = set(plt.get_fignums())
    made: list[Figure] = []
    plt.switch_backend("agg")
    plt.figure()  # or plt.plot would draw in one that the user has open
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*non-interactive")
            yield made
    finally:
        made += [plt.figure(number) for number in plt.get_fignums() if number not in before]
        for figure in made:
            plt.close(figure)
        plt.switch_backend(backend)


def pixels_of_first(candidates: list[Any]) -> Array | None:
    """Draw the first that is a figure with something in it."""
    for figure in candidates:
        if isinstance(figure, Figure) and figure.axes:
            canvas = FigureCanvasAgg(figure)
            canvas.draw()
            return np.array(canvas.buffer_rgba())
    return None
