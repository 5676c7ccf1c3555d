"""A user's project, as files: a package with an environment, a rule and data."""

from pathlib import Path

SWEEP = {"env": "FrozenLake-v1", "steps": 200, "seeds": 2, "confirm": False, "parameters": {"alpha": [0.1, 0.5]}}


PACKAGE = {
    "shop/__init__.py": "",
    "shop/demand.csv": "1\n2\n",
    "shop/data.py": "from pathlib import Path\nFILE = Path(__file__).parent / 'demand.csv'\n",
    "shop/base.py": """
import gpu_core
from .data import FILE

class Base(gpu_core.Learner):
    source = FILE

    def update(self, state, action, reward, next_state, terminated):
        self.q[state, action] += self.alpha * (reward - self.q[state, action])
""",
    "shop/rules.py": "from .base import Base\n\nclass Mine(Base):\n    pass\n",
    "shop/env.py": """
import numpy as np
from gymnasium import spaces
from .data import FILE

class Shop:
    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

    def __init__(self, costs=FILE):
        self.pay = np.loadtxt(FILE) + np.loadtxt(costs)

    def reset(self):
        return 0

    def step(self, action):
        return 0, self.pay[action], False
""",
}


SHOP = {"python": "shop.env:Shop", "compile": False, "time_limit": 5}


def write(folder, files):
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)
    return Path(folder).absolute()
