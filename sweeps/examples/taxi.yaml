# Around the Hugging Face course's Taxi settings: alpha 0.7, gamma 0.95, decay 0.005.
env: {id: Taxi-v4, time_limit: 99}
episodes: 25_000
seeds: 16
parameters:
  alpha: [0.3, 0.7, 1]
  gamma: [0.95, 0.99]
  tie_break: first
  epsilon: 1
  epsilon_schedule: exponential
  epsilon_decay: [0.0005, 0.005]
  epsilon_final: 0.05
