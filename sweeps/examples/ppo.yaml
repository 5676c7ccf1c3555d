# PPO beside A2C on Acrobot, each at two learning rates. A laptop takes under a minute.
env: Acrobot-v1
steps: 100_000
seeds: 3
eval_points: 5
eval_episodes: 5
metric: mean_greedy_return
group_by: algorithm
confirm: {top: 1, seeds: 3, final_seeds: 8}
parameters:
  algorithm: [ppo, a2c]
  alpha: [5e-4, 2e-3]
