"""Pictures of any world: its agents, sorted by what they last did, beside its history."""

import functools
import itertools
import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coadapt.core.arrays import Actions, Floats
from coadapt.core.world import World

if TYPE_CHECKING:
    from PIL.ImageDraw import ImageDraw

_WIDTH, _HEIGHT = 720, 320
_PLACES = (16, 46, 320, 284)
_CHART = (360, 64, 704, 284)
_COLOURS = ("#0072b2", "#d55e00", "#009e73")
_INK, _FAINT = "#222222", "#c8c8c8"
ROUNDS_IN_CHART, _TEXT_WIDTH = 100, 60
_MOST_DOTS, _MOST_PLACES = 2000, 12


class Scene(NamedTuple):
    world: World
    actions: Actions | None
    """The last action of every agent, background included: (N,). None before the first round."""
    history: Floats
    """The records of the latest rounds: (T, R)."""
    round: int

    @property
    def heading(self) -> str:
        return f"{self.world.display.title}, {self.world.display.step} {self.round}"

    def places(self) -> dict[int, tuple[str, int]]:
        """By action, its name and how many took it. Of very many actions, only the commonest."""
        names = self.world.seats.game.actions
        counts = np.bincount(
            np.zeros(0, int) if self.actions is None else self.actions, minlength=len(names)
        )
        shown = sorted(np.argsort(-counts, kind="stable")[:_MOST_PLACES])
        return {action: (names[action], int(counts[action])) for action in shown}

    def curves(self, rounds: int) -> tuple[dict[str, Floats], float, float]:
        """The records that the world shows, and the bottom and top of their axis."""
        names, display = list(self.world.records), self.world.display
        curves = {name: self.history[-rounds:, names.index(name)] for name in display.curves}
        values = np.nan_to_num([0, *itertools.chain(*curves.values())], posinf=0, neginf=0)
        low = 0.0 if display.top else float(values.min())
        return curves, low, display.top or (float(values.max()) if values.max() > low else low + 1)


def as_text(scene: Scene) -> str:
    lines, n = [scene.heading], scene.world.seats.game.n_agents
    width = max(17, *(len(place) + 1 for place, _ in scene.places().values()))
    for place, count in scene.places().values():
        bar = "#" * round(_TEXT_WIDTH * count / n)
        lines.append(f"{place:<{width}}{bar:.<{_TEXT_WIDTH}} {count}")
    curves, low, top = scene.curves(_TEXT_WIDTH)
    for name, values in curves.items():
        spark = "".join(
            "▁▂▃▄▅▆▇█"[min(int(8 * height), 7)] for height in _heights(values, low, top)
        )
        lines.append(f"{name:<{width}}{spark} {values[-1]:.3g}" if len(values) else name)
    return "\n".join(lines)


def _heights(values: Floats, low: float, top: float) -> Floats:
    heights: Floats = np.clip(np.nan_to_num((values - low) / (top - low)), 0, 1)
    return heights


def as_pixels(scene: Scene) -> NDArray[np.uint8]:
    """An RGB frame: (height, width, 3)."""
    from PIL import Image, ImageDraw

    image = Image.new("RGB", (_WIDTH, _HEIGHT), "white")
    pen = ImageDraw.Draw(image)
    pen.text((16, 12), scene.heading, _INK, _font(18))
    (_draw_agents if scene.world.seats.game.n_agents > 1 else _draw_choice)(pen, scene)
    _draw_history(pen, scene)
    return np.array(image)


@functools.cache
def _font(size: int = 13) -> Any:
    from PIL import ImageFont

    return ImageFont.load_default(size)


def _draw_agents(pen: "ImageDraw", scene: Scene) -> None:
    """A box for each action, with a dot for each agent who took it."""
    everyone, places = scene.world.seats.game.all_seats(), scene.places()
    every = math.ceil(len(everyone) / _MOST_DOTS)
    roles = everyone.roles[::every]
    shown = np.full(len(roles), -1) if scene.actions is None else scene.actions[::every]
    across = len(places) if len(places) < 4 else 2 if len(places) == 4 else 3
    width = (_PLACES[2] - _PLACES[0]) / across
    height = (_PLACES[3] - _PLACES[1]) / math.ceil(len(places) / across)
    inner_width, inner_height = width - 20, height - 26
    columns = math.ceil(math.sqrt(len(shown) * inner_width / inner_height))
    pitch = min(inner_width / columns, inner_height / math.ceil(len(shown) / columns))
    for i, (action, (name, count)) in enumerate(places.items()):
        left, top = _PLACES[0] + width * (i % across), _PLACES[1] + height * (i // across)
        pen.text((left, top + 2), f"{name}: {count:,}", _INK, _font(13 if across < 3 else 11))
        pen.rectangle((left, top + 18, left + width - 12, top + height), outline=_FAINT)
        for j, role in enumerate(roles[shown == action]):
            x, y = pitch * (j % columns + 0.5), pitch * (j // columns + 0.5)
            colour = _COLOURS[role % len(_COLOURS)]
            pen.circle((left + 4 + x, top + height - 4 - y), 0.36 * pitch, colour)
    for i, role in enumerate(everyone.game.roles):
        pen.text((16 + 110 * i, _PLACES[3] + 8), f"{role}s", _COLOURS[i % len(_COLOURS)], _font())


def _draw_choice(pen: "ImageDraw", scene: Scene) -> None:
    """A sole agent's actions as a list, which has room for a planner's long names."""
    left, top, right, bottom = _PLACES
    places = scene.places().values()
    longest = max(_font().getlength(name) for name, _ in places)
    font = _font(int(np.clip(13 * (right - left - 24) / max(longest, 1), 6, 13)))
    for i, (name, count) in enumerate(places):
        y = top + 18 + i * min(26, (bottom - top) / len(places))
        pen.circle((left + 6, y), 6, _COLOURS[0] if count else None, _FAINT)
        pen.text((left + 20, y), name, _COLOURS[0] if count else _INK, font, "lm")


def _draw_history(pen: "ImageDraw", scene: Scene) -> None:
    left, top, right, bottom = _CHART
    curves, least, most = scene.curves(ROUNDS_IN_CHART)
    span = min(ROUNDS_IN_CHART, max(scene.world.max_cycles, scene.round, 2))
    first = max(scene.round - span, 0)
    pen.rectangle(_CHART, outline=_FAINT)
    pen.text((left - 6, top), f"{most:.4g}", _INK, _font(), "rm")
    pen.text((left - 6, bottom), f"{least:.3g}", _INK, _font(), "rm")
    pen.text((left, bottom + 8), f"{scene.world.display.step} {first + 1}", _INK, _font())
    pen.text((right, bottom + 8), str(first + span), _INK, _font(), "ra")
    for i, (name, values) in enumerate(curves.items()):
        colour = _COLOURS[i % len(_COLOURS)]
        xs = left + (right - left) * np.arange(len(values)) / (span - 1)
        ys = bottom - (bottom - top) * _heights(values, least, most)
        pen.line(list(zip(xs.tolist(), ys.tolist(), strict=True)), colour, 2)
        label = name.replace("_", " ") + (f": {values[-1]:.3g}" if len(values) else "")
        pen.text((left + 170 * i, top - 18), label, colour, _font())


class Window:
    """Shows scenes on the screen, or prints them where there is no display."""

    def __init__(self, frames_per_second: float) -> None:
        self._pause = 1 / frames_per_second
        self._image: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Window, (1 / self._pause,)  # a copy opens a window of its own

    def show(self, scene: Scene) -> None:
        from matplotlib import pyplot

        if self._image is None:
            figure = pyplot.figure(figsize=(_WIDTH / 100, _HEIGHT / 100), dpi=100)
            self._image = figure.figimage(as_pixels(scene))
            if figure.canvas.required_interactive_framework:
                figure.show()
        canvas = self._image.figure.canvas
        if canvas.required_interactive_framework:
            self._image.set_data(as_pixels(scene))
            canvas.draw_idle()
            canvas.start_event_loop(self._pause)
        else:
            print(as_text(scene))

    def close(self) -> None:
        if self._image is not None:
            from matplotlib import pyplot

            pyplot.close(self._image.figure)
            self._image = None
