# A random search for the fastest learner on CliffWalking.
env: CliffWalking-v1
episodes: 200
method: random
samples: 200
metric: mean_greedy_return
parameters:
  alpha: {min: 0.05, max: 1}
  gamma: {min: 0.8, max: 0.999, scale: log_complement}
  epsilon: {min: 0, max: 0.5}
