# Sutton and Barto's figure 10.4: n-step SARSA on MountainCar, with 8 tilings.
env: {id: MountainCar-v0, time_limit: null}
episodes: 50
seeds: 32
metric: episode_length
eval_points: 1
eval_episodes: 5
eval_horizon: 1000
parameters:
  algorithm: n_step_sarsa
  n_steps: [1, 2, 4, 8]
  alpha: [0.2, 0.4, 0.6, 0.8, 1]
  gamma: 1
  epsilon: 0
  bins: 8
  tilings: 8
