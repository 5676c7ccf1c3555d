# PQN's recipe for MinAtar, with its learning rate swept. It needs a GPU, and `pip install minatar`.
env: {python: "minatar:Environment", kwargs: {env_name: breakout}, time_limit: 10_000}
steps: 5_000_000
seeds: 32
eval_points: 5
eval_episodes: 5
confirm: {top: 2, seeds: 32, final_seeds: 64}
parameters:
  algorithm: pqn
  conv: 16
  hidden: 128
  num_envs: 128
  rollout_steps: 32
  epochs: 2
  alpha: [2.5e-4, 5e-4, 1e-3]  # the paper's is 5e-4
  alpha_schedule: linear
  alpha_fraction: 1
  epsilon: 1
  epsilon_schedule: linear
  epsilon_fraction: 0.1
  epsilon_final: 0.05
