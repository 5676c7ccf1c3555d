# A rule of your own beside two baselines, each tuned over the same grid.
env: FrozenLake-v1
steps: 300000
seeds: 16
parameters:
  algorithm: ["count_bonus:CountBonus", q_learning, sarsa_lambda]
  alpha: [0.003, 0.02, 0.1]
  epsilon: [0.1, 0.4]
  bonus: [0.001, 0.01]
