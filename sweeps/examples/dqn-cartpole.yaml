# Small deep Q-networks on CartPole. A laptop takes under two minutes.
env: CartPole-v1
steps: 40_000
seeds: 4
eval_points: 8
eval_episodes: 5
metric: mean_greedy_return
confirm: {top: 2, seeds: 6, final_seeds: 8}
parameters:
  algorithm: [dqn, double_dqn]
  hidden: 32x32
  alpha: 0.002
  target_period: [100, 2000]
  learning_starts: 1000
  train_period: 2
  epsilon: 1
  epsilon_schedule: linear
  epsilon_decay: 1e-4
  epsilon_final: 0.05
  schedule_unit: step
