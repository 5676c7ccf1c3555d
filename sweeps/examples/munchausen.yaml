# A deep rule of your own beside two baselines, each tuned over the same grid. A laptop takes under a minute.
env: CartPole-v1
steps: 30_000
seeds: 4
eval_points: 6
eval_episodes: 5
metric: mean_greedy_return
group_by: algorithm
confirm: {top: 1, seeds: 4, final_seeds: 12}
parameters:
  algorithm: ["munchausen:Munchausen", dqn, double_dqn]
  hidden: 32x32
  alpha: [0.001, 0.004]
  learning_starts: 1000
  train_period: 2
  epsilon: 1
  epsilon_schedule: linear
  epsilon_fraction: 0.3
  epsilon_final: 0.05
