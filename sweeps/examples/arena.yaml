# 64 environments feed one Q-table on an open 10x10 grid.
env: {id: Arena, time_limit: 100}
steps: 500_000
seeds: 16
parameters:
  num_envs: 64
  alpha: [0.5, 1]
  epsilon: [0.1, 0.3]
