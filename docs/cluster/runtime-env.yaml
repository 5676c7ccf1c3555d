# ray job submit --runtime-env docs/cluster/runtime-env.yaml -- python -m sweeps run frozenlake
working_dir: .
excludes: [results, docs, tests]
env_vars:
  MLFLOW_TRACKING_URI: http://127.0.0.1:5000  # your tracking server, as the head reaches it
