# Prices with two, three and four firms, and with unequal costs, as in Calvano and others (2020). A laptop takes minutes.
# For the paper's 1,000 games of each, on a GPU, add --set confirm.final_seeds=1000
env: Pricing
conditions:
  cost: [[1, 1], [1, 1, 1], [1, 1, 1, 1], [1, 0.875], [1, 0.75]]  # a list has each firm's
steps: 100_000_000
metric: profit_gain
eval_points: 1
seeds: 1  # there is one setting, and so nothing to search for
confirm: {final_seeds: 32}
parameters:
  alpha: 0.15
  gamma: 0.95
  epsilon: 1
  epsilon_schedule: exponential
  epsilon_decay: 4e-6  # the paper's beta
  q_start: uniform_rivals
  tie_break: first
  stable_steps: 100_000
