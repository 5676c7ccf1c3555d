# CleanRL's DQN recipe for CartPole, with its learning rate and its target period swept. It needs a GPU.
env: CartPole-v1
steps: 500_000
seeds: 64
eval_points: 10
eval_episodes: 5
metric: final_online_return
parameters:
  algorithm: dqn
  hidden: 120x84
  alpha: [6.25e-5, 1.25e-4, 2.5e-4, 5e-4, 1e-3]  # CleanRL's is 2.5e-4
  target_period: [100, 500, 2500]  # and this 500
  gamma: 0.99
  replay_size: 10_000
  batch_size: 128
  train_period: 10
  learning_starts: 10_000
  epsilon: 1
  epsilon_schedule: linear
  epsilon_fraction: 0.5
  epsilon_final: 0.05
