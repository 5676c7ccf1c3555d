# A simulator of your own, compiled from its class: a shop with random demand and a lead time.
env: {python: "shop:Shop", time_limit: 100}
steps: 100000
seeds: 16
parameters:
  alpha: [0.05, 0.25, 0.8]
  gamma: [0.7, 0.9, 0.99]
  epsilon: [0.1, 0.5, 1]
