"""`sweeps.trainable`: qsweep's training in a `tune.Tuner` of the user's own."""

import math
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import ray
from ray import tune

from analysis.statistics import defined_mean
from gpu_core import InputError, Population, load_environment
from gpu_core.engine import BUDGET, DEVICES, METRICS, SEEDS, FirstHorizon, resolve_protocol
from gpu_core.metrics import DIVERGED, is_users_own
from gpu_core.parameters import Declarations, complete
from gpu_core.validation import Number

EVAL_POINTS = 10  # at least, as in `train`, whose bits it then has
STATE_FILE = "population.npz"


class SettingTrial(tune.Trainable):
    """A trial whose config is one setting, which is trained on every seed."""

    device = "auto"

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        has_gpu = cls.device == "cuda" or (cls.device == "auto" and ray.cluster_resources().get("GPU", 0) > 0)
        return tune.PlacementGroupFactory([{"CPU": 1, "GPU": int(has_gpu)}])

    def setup(self, config: dict[str, Any], **given: Any) -> None:
        self.env = given["env"]
        self.seeds = given["seeds"]
        self.protocol = given["protocol"]
        self.iterations = given["iterations"]
        self.steps = self.protocol.budget
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        declared = Declarations(has_tilings="tilings" in new_config, given=new_config)
        self.clipped = {}
        for name, value in new_config.items():
            if np.ndim(value) > 0:
                raise InputError(
                    f"{name} is {value}, but a trial's config is one setting. Use tune.choice for several, and write "
                    "a shape as 6x6x12x12."
                )
            # PBT multiplies a value by 1.2, whatever its limits.
            allowed = declared[name].allowed if name in declared else None
            if (
                isinstance(allowed, Number)
                and isinstance(value, int | float)
                and not allowed.low <= value <= allowed.high
            ):
                self.clipped[name] = allowed.low if value < allowed.low else allowed.high
        self.setting = new_config
        resources = getattr(self.trial_resources, "required_resources", {})
        self.population = Population(
            self.env,
            new_config | self.clipped,
            seeds=self.seeds,
            device="cuda" if self.device == "auto" and resources.get("GPU") else self.device,
            threads=max(1, int(resources.get("CPU", 1))),
            steps=self.steps,
            # A worker may lack the class that the default is found from.
            eval_horizon=FirstHorizon(self.protocol.eval_horizon),
            eval_points=self.iterations * math.ceil(EVAL_POINTS / self.iterations),
        )
        return True

    def step(self) -> dict[str, Any]:
        if self.clipped and not self.population.position:  # it was given so, and has not been mutated
            complete({name: self.setting[name] for name in self.clipped})
        finished = self.population.position * self.iterations // self.steps
        goal = math.ceil(Fraction((finished + 1) * self.steps, self.iterations))
        position = self.population.advance(goal - self.population.position)
        trained = self.population.score()
        diverged = int((trained["flags"] & DIVERGED > 0).sum())
        # A mean over the agents that survived would flatter a setting that diverges.
        means = {
            name: np.nan if diverged else float(defined_mean(trained[name])[0])
            for name in trained.agents
            if name in METRICS or is_users_own(name)
        }
        return {
            **means,
            **{f"clipped_{name}": value for name, value in self.clipped.items()},
            "steps": position,
            "eval_horizon": self.population.eval_horizon,
            "diverged": diverged,
            "device": trained.device,
            "done": position == self.steps,
        }

    def save_checkpoint(self, checkpoint_dir: str) -> None:
        self.population.save(Path(checkpoint_dir, STATE_FILE))

    def load_checkpoint(self, checkpoint: Any) -> None:
        self.population.restore(Path(checkpoint, STATE_FILE))


def trainable(env: Any, *, seeds: int = 32, steps: int, iterations: int = 10, device: str = "auto") -> Any:
    """Make a `tune.Trainable` for your own `Tuner`. It checkpoints, so schedulers such as ASHA and PBT work.

    A trial's config is one setting. Each iteration trains `steps / iterations` more, and reports `steps` and each
    metric's mean over the seeds. Where an agent has diverged the means are NaN, and `diverged` counts such agents.

    Args:
        env: Anything that `gpu_core.load_environment` takes, unless it is stepped in Python.
        seeds: Agents for each setting.
        steps: Each agent's whole budget.
        iterations: The parts in which that is trained.
        device: "auto", "cuda" or "cpu". A trial asks for one CPU, and for a whole GPU where it is to use one;
            `tune.with_resources` changes that.

    Returns:
        The class, to give to `tune.Tuner`.

    Example:
        >>> from ray import tune
        >>> issubclass(trainable("FrozenLake-v1", steps=100_000), tune.Trainable)
        True
    """
    steps = BUDGET.check("steps", steps)
    iterations = Number(1, min(steps, 10_000), integer=True).check("iterations", iterations)
    loaded = load_environment(env)
    Population(loaded, seeds=1, steps=steps, device="cpu")  # refuses now what every trial would
    kind = type("qsweep", (SettingTrial,), {"device": DEVICES.check("device", device)})
    return tune.with_parameters(
        kind,
        env=loaded,
        seeds=SEEDS.check("seeds", seeds),
        protocol=resolve_protocol(loaded, steps=steps),
        iterations=iterations,
    )
