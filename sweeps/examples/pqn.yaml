# PQN on CartPole: deep Q-learning with no replay buffer and no target network. A laptop takes under a minute.
env: CartPole-v1
steps: 100_000
seeds: 3
eval_points: 5
eval_episodes: 5
metric: mean_greedy_return
confirm: {top: 2, seeds: 3, final_seeds: 6}
parameters:
  algorithm: pqn
  hidden: 64x64
  alpha: [0.001, 0.004]
  trace_decay: [0.65, 0.9]
  alpha_schedule: linear
  alpha_fraction: 1
  epsilon: 1
  epsilon_schedule: linear
  epsilon_fraction: 0.3
  epsilon_final: 0.05
