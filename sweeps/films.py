"""Episodes of a saved policy as a GIF: for `qsweep watch`, and for the report."""

import math
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from analysis.format import replacing
from analysis.report import Frame, picture_of, save_gif
from analysis.wording import number
from gpu_core.engine import Moments

USUAL_FRAMES_PER_SECOND = 5  # where the environment does not say
SHORTEST_FRAME = 0.02  # seconds. A browser shows any that is briefer for a tenth of a second
LONGEST_FILM = 30  # seconds, but for the pauses
PAUSE = 1.0  # seconds at the end of an episode


class Length(NamedTuple):
    """How much is filmed. A film that would have more frames shows only every second step, or fourth, and so on."""

    episodes: int
    frames: int
    enough_steps: float = math.inf  # after which no further episode begins
    seconds: float = math.inf  # of playing and drawing, after which it stops where it is


IN_REPORT = Length(episodes=3, frames=100, enough_steps=100, seconds=5)


class Film(NamedTuple):
    frames: list[Frame]
    totals: list[float]  # of each whole episode's rewards


class Shot(NamedTuple):
    step: int
    is_last: bool
    frame: Frame


def shoot(moments: Moments, length: Length) -> Film:
    """Play and draw. Raises InputError where the environment cannot be drawn, or fails."""
    shots: list[Shot] = []
    totals: list[float] = []
    total = 0.0
    stride = 1
    started = None
    with closing(moments):
        for steps, moment in enumerate(moments):
            total += moment.reward
            if moment.is_last or moment.step % stride == 0:
                caption = f"episode {len(totals) + 1}    step {moment.step:,}    reward so far: {number(total)}"
                step_seconds = 1 / (moment.frames_per_second or USUAL_FRAMES_PER_SECOND)
                shots.append(Shot(moment.step, moment.is_last, Frame(picture_of(moment.view()), caption, step_seconds)))
            if len(shots) > length.frames:
                stride *= 2
                shots = [shot for shot in shots if shot.is_last or shot.step % stride == 0]
            if moment.is_last:
                totals.append(total)
                total = 0.0
            started = started or time.monotonic()  # after the first picture, which may import a library
            has_enough = moment.is_last and (len(totals) == length.episodes or steps >= length.enough_steps)
            if has_enough or time.monotonic() > started + length.seconds:
                break
    return Film(_timed(shots, stride), totals)


def _timed(shots: list[Shot], stride: int) -> list[Frame]:
    """Return the frames at the environment's own speed, or faster where the film would be long."""
    frames = []
    for shot in shots:
        seconds = max(SHORTEST_FRAME, min(stride * shot.frame.seconds, LONGEST_FILM / len(shots)))
        frames.append(shot.frame._replace(seconds=PAUSE if shot.is_last else seconds))
    return frames


def write_film(film: Film, path: Path) -> None:
    with replacing(path) as file:
        save_gif(film.frames, file)
