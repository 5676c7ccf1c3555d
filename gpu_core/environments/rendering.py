"""Getting a picture, or some text, from the `render` of a user's environment."""

import inspect
import io
import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout, suppress
from typing import Any

import numpy as np

from gpu_core.environments.adapter import attribute_of, layers_of, owns
from gpu_core.environments.simulators.failures import failure
from gpu_core.errors import InputError
from gpu_core.validation import Array, show

PICTURE_MODE = "rgb_array"
TEXT_MODE = "ansi"
# So that pygame opens no window and no sound device, prints no greeting, and leaves Ctrl-C to Python.
QUIET_PYGAME = {
    "SDL_VIDEODRIVER": "dummy",
    "SDL_AUDIODRIVER": "dummy",
    "SDL_NO_SIGNAL_HANDLERS": "1",
    "PYGAME_HIDE_SUPPORT_PROMPT": "1",
}
HOW_TO_DRAW = (
    'Give its class metadata = {"render_modes": ["rgb_array"]}, and a render() that returns an array of '
    "height × width × 3 bytes. For qsweep watch alone, it may also give text, or draw with Matplotlib."
)

View = Array | str  # a picture's bytes, [row, column, channel], or lines of text


class CannotDraw(InputError):
    """The environment has no way to be drawn."""


def _metadata(env: Any) -> Mapping[str, Any]:
    metadata = attribute_of(env, "metadata")
    return metadata if isinstance(metadata, Mapping) else {}


def _declared_modes(env: Any) -> list[str]:
    metadata = _metadata(env)
    return list(metadata.get("render_modes") or metadata.get("render.modes") or ())


def promises_pictures(env: Any) -> bool:
    """Say whether it declares that it can draw without a window. Only then is it drawn unasked."""
    return PICTURE_MODE in _declared_modes(env)


def _has_own_render(layer: Any) -> bool:
    if not owns(layer, "render"):
        return False
    return getattr(layer.render, "__module__", "") not in ("gymnasium.core", "gym.core")


def _as_picture(drawn: Any) -> Array | None:
    """Return the bytes of a grey, RGB or RGBA picture, or None if it is no such thing. Floats run from 0 to 1."""
    with suppress(ValueError, TypeError):
        pixels = np.array(drawn)
        has_shape = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (3, 4))
        if has_shape and pixels.size and pixels.dtype.kind in "buif":
            is_in_shares = pixels.dtype.kind in "bf" and pixels.max() <= 1
            return np.clip(pixels * 255.0 if is_in_shares else pixels, 0, 255).astype(np.uint8)
    return None


class Camera:
    """Draws one copy of an environment as it stands. Use it within `opened`."""

    def __init__(self, name: str, env: Any) -> None:
        self.name = name
        self.env = env
        layers = layers_of(env)
        self.innermost = layers[-1]
        drawing_layers = [layer for layer in layers if _has_own_render(layer)]
        if not drawing_layers:
            raise CannotDraw(f"env {name} has no render(), so it cannot be drawn. {HOW_TO_DRAW}")
        # The wrappers outside this layer would only pass the call on, and check the mode that they were built with.
        self.render = next((layer for layer in drawing_layers if not _is_gymnasiums(layer)), drawing_layers[-1]).render
        modes = _declared_modes(env)
        self.mode = next((mode for mode in (PICTURE_MODE, TEXT_MODE, *modes) if mode in modes), PICTURE_MODE)
        self.frames_per_second = _metadata(env).get("render_fps")

    @contextmanager
    def opened(self) -> Iterator[None]:
        added = [name for name in QUIET_PYGAME if name not in os.environ]
        os.environ.update({name: QUIET_PYGAME[name] for name in added})
        try:
            yield
        finally:
            for name in added:
                del os.environ[name]
            with suppress(Exception):  # it may have no close(), and the pictures are taken in any case
                self.env.close()

    def view(self) -> View:
        """Return what `render` returns, or else the figure that it draws, or else what it prints."""
        with redirect_stdout(io.StringIO()) as printed, self._without_windows() as made:
            drawn = self._render()
        if isinstance(drawn, io.StringIO):
            return drawn.getvalue()
        if isinstance(drawn, str):
            return drawn
        picture = _as_picture(drawn)
        if picture is None:
            picture = self._figure(drawn, made)
        if picture is None and drawn is None and printed.getvalue().strip():
            return printed.getvalue()
        if picture is None:
            given = "None" if drawn is None else show(drawn)
            raise CannotDraw(f"env {self.name}: render() returned {given}, and drew nothing. {HOW_TO_DRAW}")
        return picture

    def _without_windows(self) -> AbstractContextManager[list[Any]]:
        """Its list gets the figures that are made within it."""
        # A class that promises pictures opens no window, and its film is made unasked, beside the user's own figures.
        if promises_pictures(self.env):
            return nullcontext([])
        from gpu_core.environments.pyplot_figures import off_screen  # pyplot is slow to import

        return off_screen()

    def _figure(self, drawn: Any, made: list[Any]) -> Array | None:
        """Return the pixels of the Matplotlib figure that `render` returned, made or keeps, if there is one."""
        from gpu_core.environments.pyplot_figures import pixels_of_first

        kept = getattr(self.innermost, "__dict__", {}).values()
        return pixels_of_first([*made, *kept] if drawn is None else [drawn])

    def _render(self) -> Any:
        # The mode is set only for the call, since a step may draw too where it finds one.
        own_mode = attribute_of(self.innermost, "render_mode")
        self._set_mode(self.mode)
        try:
            takes_mode = "mode" in inspect.signature(self.render).parameters  # as in old gym
            return self.render(mode=self.mode) if takes_mode else self.render()
        except Exception as error:  # the user's code may fail in any way at all
            missing = error if isinstance(error, ImportError) else error.__cause__
            if isinstance(missing, ImportError) and missing.name:
                package = "pygame-ce" if missing.name == "pygame" else missing.name
                raise CannotDraw(f"drawing env {self.name} needs {missing.name}: pip install {package}") from None
            raise failure(self.name, error) from error
        finally:
            self._set_mode(own_mode)

    def _set_mode(self, mode: str | None) -> None:
        with suppress(AttributeError):  # it has slots, or the mode is a property
            self.innermost.render_mode = mode


def _is_gymnasiums(layer: Any) -> bool:
    return type(layer).__module__.startswith(("gymnasium.wrappers", "gym.wrappers"))
