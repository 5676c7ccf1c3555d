# Which reward shaping helps? Agents train with a hint, and all are scored without one.
env: {python: "shaping:Corridor", kwargs: {weight: 0, hint: potential}, time_limit: 120}
steps: 20_000
seeds: 16
group_by: env_hint
parameters:
  env_hint: [potential, forward]
  env_weight: [0, 0.001, 0.01, 0.1, 1]
  alpha: [0.1, 0.5]
