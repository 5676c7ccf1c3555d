# A population of small Q-networks on FrozenLake, scored exactly.
env: FrozenLake-v1
steps: 20_000
seeds: 4
confirm: {top: 2, seeds: 8, final_seeds: 16}
parameters:
  algorithm: dqn
  alpha: 0.003
  alpha_schedule: linear
  alpha_fraction: 1
  epsilon: [0.5, 1]
  target_period: [20, 100]
  hidden: 32
  replay_size: 20_000
