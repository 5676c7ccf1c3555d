"""What other libraries call the hyperparameters, for messages that say what to write here.

The networks' names are those of Stable-Baselines3's `DQN`, `PPO` and `A2C` and their policies, of RL Zoo's files, and
of CleanRL's dqn.py, ppo.py and pqn.py.
"""

from collections.abc import Iterable

from gpu_core.validation import in_snake_case, show, unknown

# Those that are a parameter of ours, with the same values.
ALIASES = {
    **dict.fromkeys(("learning_rate", "lr", "step_size"), "alpha"),
    **dict.fromkeys(("discount", "discount_factor", "discount_rate"), "gamma"),
    **dict.fromkeys(("eps", "exploration_rate", "max_epsilon", "initial_epsilon", "start_epsilon"), "epsilon"),
    **dict.fromkeys(("exploration_initial_eps", "start_e"), "epsilon"),
    **dict.fromkeys(("initial_q", "q0"), "q_init"),
    **dict.fromkeys(("min_epsilon", "epsilon_min", "final_epsilon", "epsilon_end"), "epsilon_final"),
    **dict.fromkeys(("exploration_final_eps", "end_e"), "epsilon_final"),
    **dict.fromkeys(("decay", "decay_rate", "eps_decay"), "epsilon_decay"),
    **dict.fromkeys(("lambda", "lambda_", "lam", "lamda", "lmbda", "gae_lambda", "q_lambda"), "trace_decay"),
    **dict.fromkeys(("buffer_size", "memory_size"), "replay_size"),
    **dict.fromkeys(("train_freq", "train_frequency"), "train_period"),
    **dict.fromkeys(("target_update_interval", "target_network_frequency"), "target_period"),
    "exploration_fraction": "epsilon_fraction",
    **dict.fromkeys(("n_epochs", "update_epochs"), "epochs"),
    **dict.fromkeys(("clip_range", "clip_coef"), "clip"),
    "clip_range_vf": "value_clip",
    "ent_coef": "entropy",
    "n_envs": "num_envs",
    "num_steps": "rollout_steps",
    "minibatch_size": "batch_size",
    "n_quantiles": "quantiles",
    "temp": "temperature",
    "net_arch": "hidden",
}

_NEEDLESS = "It is not supported, and changes no result: remove it."
_WRAP = "It is not supported. Give env.python a function that returns the environment in its wrappers."
_LAYERS = "net_arch=[64, 64] is hidden: 64x64"

# Those that need more than another name.
ADVICE = {
    "exploration_fraction": (
        "Did you mean epsilon_fraction? Give it with epsilon_schedule: linear, and with the first value as epsilon, "
        "which recipes take to be 1."
    ),
    "net_arch": f"Did you mean hidden? {_LAYERS}.",
    "policy_kwargs": f"Its {_LAYERS}. The rest is not supported.",
    "policy": "It is not supported: a network is always an MlpPolicy, whose layers are given by hidden. Remove it.",
    "activation_fn": "Did you mean activation? It is relu or tanh.",
    "vf_coef": "Did you mean value_weight? CleanRL's is the same number. Stable-Baselines3's must be doubled.",
    "num_minibatches": "Give batch_size, which is num_envs × rollout_steps divided by it.",
    "anneal_lr": "Give alpha_schedule: linear and alpha_fraction: 1.",
    "clip_vloss": "Give value_clip: the value of clip where this is true, and 0 where it is false.",
    **dict.fromkeys(
        ("norm_adv", "normalize_advantage"),
        "It is not supported as a parameter: ppo normalises advantages, and a2c does not. A subclass of either may set "
        "normalises_advantages.",
    ),
    "target_kl": "It is not supported: every epoch is taken.",
    "ortho_init": "It is not supported: a rule with rollouts always starts from orthogonal weights.",
    **dict.fromkeys(("use_sde", "sde_sample_freq", "log_std_init"), "It is not supported: actions are discrete."),
    **dict.fromkeys(
        ("optimizer_class", "optimizer_kwargs", "use_rms_prop", "rms_prop_eps"),
        "It is not supported: the optimiser is always Adam.",
    ),
    **dict.fromkeys(
        ("features_extractor_class", "features_extractor_kwargs", "normalize_images"),
        "It is not supported. For one convolution give conv, and to scale the inputs, normalize.",
    ),
    **dict.fromkeys(
        ("replay_buffer_class", "replay_buffer_kwargs"),
        "It is not supported. For prioritised replay, give priority_exponent.",
    ),
    "subsample_steps": "It is not supported. Give gradient_steps, which is train_freq divided by it.",
    **dict.fromkeys(("frame_stack", "env_wrapper", "vec_env_wrapper"), _WRAP),
    **dict.fromkeys(("n_timesteps", "total_timesteps"), "It is the budget: give steps, outside parameters."),
    "env_id": "Give env, outside parameters.",
    "env_kwargs": "Give kwargs, under env.",
    "seed": "Give seeds (agents per setting) or random_seed (the key of the random streams), outside parameters.",
    "exp_name": "Give name, at the top of a sweep file.",
    **dict.fromkeys(("device", "cuda"), "Give --device on the command line, or device= in Python."),
    **dict.fromkeys(
        ("track", "wandb_project_name", "wandb_entity", "tensorboard_log"),
        "It is not supported: a sweep's runs go to MLflow. Remove it.",
    ),
    "save_model": "It is not supported, since a sweep always saves its winner's policy. Remove it.",
    "callback": "It is not supported. To stop an agent that no longer improves, give patience.",
    **dict.fromkeys(("optimize_memory_usage", "stats_window_size", "verbose", "_init_setup_model"), _NEEDLESS),
    **dict.fromkeys(("log_interval", "tb_log_name", "progress_bar", "monitor_kwargs"), _NEEDLESS),
    **dict.fromkeys(("torch_deterministic", "capture_video", "upload_model", "hf_entity"), _NEEDLESS),
}


def advice_on_name(name: object) -> str | None:
    """Say what to write for another library's name, where another name alone will not do."""
    return ADVICE.get(in_snake_case(name))


def unknown_parameter(name: object, known: Iterable[str]) -> str:
    """Word the refusal of a name. One of another library's is never matched to ours by its spelling."""
    advice = advice_on_name(name)
    if advice:
        return f"unknown parameter {show(name)}. {advice}"
    return unknown("parameter", name, known, ALIASES)


def advice_on_value(name: str, value: object) -> str | None:
    """Say what to write for a value that is refused here, and has a meaning in RL Zoo's files."""
    if name == "gradient_steps" and isinstance(value, int | float) and value == -1:
        return "Stable-Baselines3's -1 is one batch for each step: give the value of train_period."
    if name == "alpha" and isinstance(value, str) and value.startswith("lin_"):
        return f"For RL Zoo's {value}, give alpha: {value[4:]}, alpha_schedule: linear and alpha_fraction: 1."
    if name == "normalize" and value is True:
        return "RL Zoo's true is normalize: running, with the environment wrapped in Gymnasium's NormalizeReward."
    if name == "train_period" and isinstance(value, str) and value in ("step", "episode"):
        return "It is always a count of steps: a period in episodes is not supported."
    return None
