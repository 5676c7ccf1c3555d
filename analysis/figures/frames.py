"""The frames of a film, and the GIF that they make."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from analysis.arrays import Array
from analysis.figures.panels import COLOURS, INK

LONGEST_SIDE = 480  # of a picture, in pixels
SHORTEST_SIDE = 240  # below which it is enlarged, as one with a pixel for each square would be
NARROWEST = 300  # that holds a caption
CAPTION_HEIGHT = 26
MOST_TEXT_LINES = 60
MOST_TEXT_COLUMNS = 120
TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
SQUARE_COLOURS = {"S": "#d6e6f4", "G": "#7fd1b0", "H": "#37404a", "#": "#9a9a9a"}
FLOOR_COLOUR = "#f4f8fc"
LINE_COLOUR = "#c8c8c8"
LARGEST_SQUARE = 72
LEAST_MARKED_SQUARE = 16  # that has room for an arrow or a letter
DIRECTIONS = {"up": (0, -1), "right": (1, 0), "down": (0, 1), "left": (-1, 0)}  # across, and down


class Frame(NamedTuple):
    picture: Image.Image
    caption: str
    seconds: float


class GridDrawing:
    """A grid world with its policy's arrows, on which the agent is put.

    `directions` names each state's action, and is None where there is none.
    """

    def __init__(self, grid: Sequence[str], directions: Sequence[str | None]) -> None:
        self.columns = len(grid[0])
        self.side = max(1, min(LARGEST_SQUARE, LONGEST_SIDE // max(len(grid), self.columns)))
        self.board = Image.new("RGB", (self.columns * self.side + 1, len(grid) * self.side + 1), FLOOR_COLOUR)
        pen = ImageDraw.Draw(self.board)
        has_marks = self.side >= LEAST_MARKED_SQUARE
        for state, (letter, direction) in enumerate(zip("".join(grid), directions, strict=True)):
            x, y = self._middle(state)
            half = self.side / 2
            colour = SQUARE_COLOURS.get(letter, FLOOR_COLOUR)
            pen.rectangle((x - half, y - half, x + half, y + half), colour, LINE_COLOUR if has_marks else None)
            if has_marks and letter in "GH":
                pen.text((x, y), letter, "white", ImageFont.load_default(half), "mm")
            elif has_marks and direction and letter != "#":
                pen.polygon(self._arrow(x, y, direction), "#8aa6bd")

    def _middle(self, state: int) -> tuple[float, float]:
        row, column = divmod(state, self.columns)
        return (column + 0.5) * self.side, (row + 0.5) * self.side

    def _arrow(self, x: float, y: float, direction: str) -> list[tuple[float, float]]:
        across, down = (self.side / 7 * part for part in DIRECTIONS[direction])
        tip = (x + 1.3 * across, y + 1.3 * down)
        return [tip, (x - across - down, y - down - across), (x - across + down, y - down + across)]

    def with_agent_in(self, state: int) -> Array:
        picture = self.board.copy()
        x, y = self._middle(state)
        radius = max(0.3 * self.side, 3)
        ImageDraw.Draw(picture).ellipse((x - radius, y - radius, x + radius, y + radius), COLOURS[1])
        return np.asarray(picture)


@cache
def _fixed_width_font() -> ImageFont.FreeTypeFont:
    import matplotlib

    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSansMono.ttf"), 18)


def _text_picture(text: str) -> Image.Image:
    lines = TERMINAL_CODES.sub("", text).expandtabs().strip("\n").splitlines()[:MOST_TEXT_LINES]
    shown = "\n".join(line[:MOST_TEXT_COLUMNS] for line in lines)
    margin = 12
    measurer = ImageDraw.Draw(Image.new("RGB", (1, 1)))
    _, _, right, bottom = measurer.multiline_textbbox((margin, margin), shown, _fixed_width_font())
    picture = Image.new("RGB", (int(right) + margin, int(bottom) + margin), "white")
    ImageDraw.Draw(picture).multiline_text((margin, margin), shown, INK, _fixed_width_font())
    return picture


def picture_of(view: Array | str) -> Image.Image:
    """Return what an environment drew or wrote, at a size that suits a page."""
    if isinstance(view, str):
        return _text_picture(view)
    picture = Image.fromarray(view).convert("RGB")
    longest = max(picture.size)
    if longest < SHORTEST_SIDE:
        times = -(-SHORTEST_SIDE // longest)
        return picture.resize((picture.width * times, picture.height * times), Image.Resampling.NEAREST)
    picture.thumbnail((LONGEST_SIDE + 1, LONGEST_SIDE + 1), Image.Resampling.BOX)
    return picture


def save_gif(frames: Sequence[Frame], file: IO[bytes]) -> None:
    width = max(NARROWEST, *(frame.picture.width for frame in frames))
    height = max(frame.picture.height for frame in frames)
    left = (width - max(frame.picture.width for frame in frames)) // 2
    font = ImageFont.load_default(14)
    pages = []
    for frame in frames:
        page = Image.new("RGB", (width, height + CAPTION_HEIGHT), "white")
        page.paste(frame.picture, (left, 0))
        ImageDraw.Draw(page).text((width / 2, height + CAPTION_HEIGHT / 2), frame.caption, INK, font, "mm")
        pages.append(page.quantize(method=Image.Quantize.FASTOCTREE))
    milliseconds = [round(1000 * frame.seconds) for frame in frames]
    pages[0].save(file, "GIF", save_all=True, append_images=pages[1:], duration=milliseconds, loop=0, optimize=False)
