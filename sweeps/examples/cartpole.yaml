# CartPole, with its observation cut into bins in three ways.
env: CartPole-v1
steps: 100000
seeds: 16
eval_points: 5
eval_episodes: 10
confirm: {top: 6, seeds: 128}  # agents differ so widely here that 32 seeds cannot tell the finalists apart
parameters:
  bins: [1x1x6x12, 3x3x6x6, 6x6x12x12]
  alpha: [0.03, 0.1, 0.3]
  epsilon: [0.1, 0.5, 1]
