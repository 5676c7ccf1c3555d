# Two firms learn to price, as in Calvano, Calzolari, Denicolò and Pastorello (2020). A laptop takes about a minute.
# For the paper's whole grid, on a GPU, add:
#   --set 'parameters.alpha={min: 0.025, max: 0.25, count: 100}'
#   --set 'parameters.epsilon_decay={min: 2e-7, max: 2e-5, count: 100}' --set seeds=32
env: Pricing
steps: 100_000_000
seeds: 16
metric: profit_gain
eval_points: 1
confirm: {top: 4, seeds: 16, final_seeds: 100}
parameters:
  alpha: [0.05, 0.1, 0.15, 0.2, 0.25]
  epsilon_decay: [4e-6, 8e-6, 1.2e-5, 1.6e-5, 2e-5]  # the paper's beta
  gamma: 0.95
  epsilon: 1
  epsilon_schedule: exponential
  q_start: uniform_rivals
  tie_break: first
  stable_steps: 100_000
