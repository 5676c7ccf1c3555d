# Zipkin's lost-sales inventory at four lead times, against a base-stock rule that is tuned at each.
# To beat the rule at the long lead times too, add --set steps=100_000_000, which is best left to a GPU.
env: {python: "lost_sales:LostSales", time_limit: 1000}
conditions:
  lead_time: [1, 2, 3, 4]
info: {served: mean}  # the service level. To require one, add constraints: {info_served: {min: 0.9}}
baselines:
  base_stock: {python: "lost_sales:base_stock", parameters: {level: {min: 8, max: 28, step: 1}}}
steps: 4_000_000
seeds: 4
eval_points: 1
eval_episodes: 200
confirm: {top: 2, seeds: 4, final_seeds: 16}
parameters:
  q_init: [-25, -55]  # about the discounted cost, which is higher at a longer lead time
  gamma: 0.9
  epsilon: 0.2
  alpha: 1
  alpha_schedule: visits
  alpha_decay: 0.6
