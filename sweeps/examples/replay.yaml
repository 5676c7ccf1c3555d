# Does experience replay reach a target on the 8x8 FrozenLake in fewer steps?
env: FrozenLake8x8-v1
steps: 100_000
seeds: 16
target: 0.6
metric: steps_to_target
eval_points: 20
confirm: {top: 2, seeds: 64, final_seeds: 32}
parameters:
  replay_size: [0, 50_000]
  batch_size: 16
  alpha: 0.1
  epsilon: 0.5
