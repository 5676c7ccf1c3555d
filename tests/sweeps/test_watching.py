"""Films of a saved policy, and what a reader can do in the report."""

import os
import sys
from pathlib import Path
from typing import ClassVar

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np
import pytest
from PIL import Image, ImageSequence

import gpu_core
import sweeps
from analysis.figures.parameters import response_panel
from analysis.format import Folder, Learning
from gpu_core import InputError
from sweeps.films import Length, shoot
from sweeps.spec.plan import make_plan
from sweeps.watching import film_of
from tests.support.browser import browser_page
from tests.support.commands import SMALL, qsweep_here, run

CORRIDOR = """
import numpy as np
from gymnasium import spaces

class Corridor:
    action_space = spaces.Discrete(2)
    observation_space = spaces.Discrete(5)

    def reset(self):
        self.place = 0
        return 0, {}

    def step(self, action):
        self.place = max(0, self.place + 2 * action - 1)
        return self.place, -1.0, self.place == 4, False, {}
"""
RENDERS = {
    "bytes": "def render(self): return 255 * np.eye(5, dtype=np.uint8)[[self.place], :, None].repeat(3, 2)",
    "old gym's floats": "def render(self, mode='human'): return np.eye(5)[[self.place]] if mode == 'rgb_array' else 0",
    "text": "def render(self): return '.' * self.place + '\\x1b[31m@\\x1b[0m'",
    "pyplot, shown": "def render(self): plt.plot(self.place, 0, 'o'); plt.xlim(0, 4); plt.show(); print('drawn')",
    "pyplot, kept": (
        "def render(self): self.figure = vars(self).get('figure') or plt.figure(); self.figure.clear(); "
        "self.figure.gca().set_title(self.place); plt.draw()"
    ),
    "printed": "def render(self): print('.' * self.place + '@')",
}
IN_CORRIDOR = {"env": {"python": "corridor:Corridor", "time_limit": 20, "compile": False}, "steps": 400, "seeds": 2}
IN_CORRIDOR |= {"eval_points": 1, "eval_episodes": 1, "parameters": {"alpha": 0.5}}
CLIFF = {"env": "CliffWalking-v1", "steps": 20_000, "seeds": 2, "eval_horizon": 50, "parameters": {"alpha": 0.5}}


def frames_in(path):
    with Image.open(path) as film:
        return [np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(film)]


def test_a_class_is_told_what_it_needs_and_may_be_given_it_after_the_sweep():
    Path("corridor.py").write_text(CORRIDOR)
    results = run(IN_CORRIDOR)
    assert not Folder(results.folder).film(0).exists()
    with pytest.raises(InputError, match=r"Corridor has no render\(\).*returns an array"):
        sweeps.watch(results)
    users_figure = plt.figure()
    for kind, render in RENDERS.items():
        Path("corridor.py").write_text(f"import matplotlib.pyplot as plt{CORRIDOR}\n    {render}\n")
        with pytest.warns(UserWarning, match="has been changed since the sweep"):
            film = film_of(results, None, None, 2)
        assert film.totals == [-4, -4] and len(film.frames) == 10
        pictures = [np.array(frame.picture) for frame in film.frames]
        assert len({picture.tobytes() for picture in pictures}) == 5
        if kind in ("bytes", "old gym's floats"):
            assert [picture[0, :, 0].argmax() // 48 for picture in pictures] == [0, 1, 2, 3, 4] * 2
    assert plt.get_fignums() == [users_figure.number] and not users_figure.axes
    plt.close(users_figure)

    Path("corridor.py").write_text(
        CORRIDOR.replace("Discrete(2)", "Discrete(3)").replace("2 * action", "2 * min(action, 1)")
    )
    with pytest.warns(UserWarning), pytest.raises(InputError, match="other observations or actions"):
        sweeps.watch(results)


def test_a_render_that_fails_costs_the_sweep_nothing(capsys):
    drawing = "    metadata = {'render_modes': ['rgb_array']}\n    def render(self): return self.screen\n"
    Path("corridor.py").write_text(CORRIDOR + drawing)
    assert run(IN_CORRIDOR, quiet=False).best["mean"] == -4
    assert "drawing failed: AttributeError: 'Corridor' object has no attribute 'screen'" in capsys.readouterr().out
    with pytest.raises(InputError, match=r"(?s)corridor.py.*return self.screen"):
        sweeps.watch("out")


def test_gymnasiums_classes_draw_themselves_or_say_that_they_need_pygame(monkeypatch):
    monkeypatch.delenv("SDL_VIDEODRIVER", raising=False)
    results = run({"env": "Taxi-v4", "steps": 500, "seeds": 2, "eval_horizon": 4, "parameters": {"alpha": 0.5}})
    assert len(frames_in(Folder(results.folder).film(0))) == 15 and "SDL_VIDEODRIVER" not in os.environ
    monkeypatch.setitem(sys.modules, "pygame", None)
    with pytest.raises(InputError, match="needs pygame: pip install pygame-ce"):
        sweeps.watch(results)


class Gauge(gym.Env):
    """It pays for saying whether its number is above 100, which only normalising brings near the bins."""

    metadata: ClassVar = {"render_modes": ["rgb_array"]}
    action_space = gym.spaces.Discrete(2)
    observation_space = gym.spaces.Box(0, 200, (1,), np.float32)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(0, 0)[0], {}

    def step(self, action, number=None):
        reward = float(action == ((self.number if number is None else number) > 100))
        self.number = 100 + self.np_random.choice([-5, 5])
        return np.float32([self.number]), reward, False, False, {}

    def render(self):
        return np.full((2, 2), self.number, np.uint8)


def normalised_gauge():
    return gym.wrappers.NormalizeObservation(Gauge())


def test_a_normalised_policy_plays_as_it_was_scored_and_a_long_film_is_thinned():
    env = {"python": normalised_gauge, "time_limit": 50, "compile": False, "bounds": [[-2, 2]]}
    changes = {"env": env, "steps": 600, "seeds": 2, "eval_points": 1, "eval_episodes": 1}
    changes["parameters"] = {"alpha": 0.3, "gamma": 0, "epsilon": 1, "bins": 2}
    results = run(changes)
    [environment] = make_plan(SMALL | changes).environments
    film = shoot(environment.moments(results.policy()), Length(episodes=1, frames=10))
    assert film.totals == [50] == [results.best["mean"]]
    assert [frame.caption.split()[3] for frame in film.frames] == ["0", "8", "16", "24", "32", "40", "48", "50"]


def test_a_grid_is_filmed_and_its_learning_is_that_of_the_saved_agent():
    results = run(CLIFF)
    printed = qsweep_here("watch", "out", "--out", "cliff.gif", "--episodes", 2)
    assert "their rewards came to -13, -13" in printed and len(frames_in("cliff.gif")) == 28
    with pytest.raises(InputError, match=r"ends in \.gif"):
        sweeps.watch(results, "out/report.html")

    learning = Learning.read(Folder(results.folder).learning(0))
    seed = results.best["environments"][0]["policy"]["seed"]
    options = {"steps": int(learning.positions[0]), "seeds": 2, "eval_horizon": 50, "q_tables": True}
    early = gpu_core.train("CliffWalking-v1", {"alpha": 0.5}, **options)
    np.testing.assert_array_equal(learning.values[0, :37], early.q[0, seed, :37].max(axis=1))
    assert learning.scores[0] == early.greedy_return[0, seed] and learning.scores[-1] == -13


def test_a_reader_slides_over_training_and_plays():
    hostile = "</script><img src=x onerror=alert(1)>'"
    Path("shop.csv").write_text(
        f"state,action,probability,next_state,reward\nopen,{hostile},1,shut,3\nopen,wait,1,open,1\n"
    )
    shop = {"file": "shop.csv", "start": "open", "time_limit": 5}
    cliff = run(CLIFF, "cliff")
    named = run({"env": shop, "eval_gamma": 0.5, "steps": 100}, "shop")
    with browser_page(390, 800) as (page, errors):
        page.goto((cliff.folder / "report.html").absolute().as_uri())
        assert page.locator(".showing img").evaluate("picture => picture.naturalWidth") > 300
        learning = page.locator(".learning")
        assert "After 20,000 steps, the greedy policy scores -13." in learning.inner_text()
        assert learning.locator(".board > div").nth(36).inner_text() == "↑"
        learning.locator("input").press("Home")
        assert "After 2,000 steps" in learning.inner_text()

        game = page.locator(".game")
        game.focus()
        for key in ["ArrowRight", "ArrowUp", *["ArrowRight"] * 11, "ArrowDown"]:
            page.keyboard.press(key)
        assert "ended at step 14" in game.inner_text()
        assert "Your return is -113. The agent's expected return is -13. The optimum is -13." in game.inner_text()
        page.locator("body[data-drawn]").wait_for()
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert max(title.bounding_box()["width"] for title in page.locator(".gtitle").all()) < 342

        page.goto((named.folder / "report.html").absolute().as_uri())
        assert "The state is open." in game.inner_text()
        game.get_by_text("wait").click()
        game.get_by_text(hostile).click()
        assert "Your discounted return is 2.5." in game.inner_text() and "ended at step 2" in game.inner_text()
        game.get_by_text("New episode", exact=True).click()
        game.get_by_text(hostile).click()
        assert "Your mean over 2 episodes is 2.75." in game.inner_text() and not errors


def test_a_sweep_of_conditions_shows_each_one_and_its_whole_bands():
    results = run({"conditions": {"success_rate": [0.5, 0.9]}, "seeds": 2})
    page = (results.folder / "report.html").read_text()
    assert page.count('alt="Episodes of the saved policy"') == 2
    for env in results.environments:
        drawn = response_panel(results, "alpha", env)
        low, high = drawn["layout"]["yaxis"]["range"]
        assert all(low < y < high for trace in drawn["data"] for y in trace["y"])
