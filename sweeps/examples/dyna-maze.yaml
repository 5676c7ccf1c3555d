# Sutton and Barto's figure 8.2: planning shortens Dyna-Q's episodes in a maze.
env: DynaMaze
episodes: 50
seeds: 256
metric: episode_length
parameters:
  algorithm: dyna_q
  planning_steps: [0, 5, 50]
  alpha: 0.1
  gamma: 0.95
  epsilon: 0.1
