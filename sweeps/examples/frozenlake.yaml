# Q-learning on the slippery 4x4 FrozenLake: 240 settings of alpha, gamma and epsilon.
env: FrozenLake-v1
steps: 100_000
seeds: 16
parameters:
  alpha: {min: 0.01, max: 1, scale: log, count: 12}
  gamma: [0.9, 0.95, 0.99, 1]
  epsilon: [0.05, 0.1, 0.2, 0.5, 1]
