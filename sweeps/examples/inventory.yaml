# A shop's stock, from a CSV: order before each day's random demand. It never ends, so the score is discounted.
# Each unit costs 2, sells for 8 and costs 1 a night to hold; an order costs 4; the shelf holds 5.
env: {file: inventory.csv, start: 0}
eval_gamma: 0.95
steps: 20_000
parameters:
  gamma: [0.8, 0.95]
  epsilon: [0.1, 0.3, 1]
  alpha: 1
  alpha_schedule: visits
  alpha_decay: [0.4, 0.6, 0.8, 1]
