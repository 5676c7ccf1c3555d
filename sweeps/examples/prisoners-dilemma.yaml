# When do two Q-learners that remember the last round come to cooperate?
env: PrisonersDilemma
steps: 200_000
seeds: 32
metric: profit_gain  # 0 is defecting always, and 1 cooperating always
parameters:
  alpha: [0.05, 0.1, 0.2, 0.4]
  gamma: [0.5, 0.8, 0.9, 0.95, 0.99]
  epsilon: 1
  epsilon_schedule: exponential
  epsilon_decay: 1e-4
  q_start: uniform_rivals
