# Sutton and Barto's figure 6.3: Q-learning, SARSA and Expected SARSA on the cliff, against alpha.
# These are its interim curves. For the asymptotic ones, add --set episodes=100000 --set seeds=10.
env: CliffWalking-v1
episodes: 100
seeds: 1000
metric: online_return
eval_points: 5
parameters:
  algorithm: [q_learning, sarsa, expected_sarsa]
  alpha: {min: 0.1, max: 1, count: 10}
  gamma: 1
  epsilon: 0.1
