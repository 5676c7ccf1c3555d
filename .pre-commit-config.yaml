# The hooks use the tools in .venv, so that they agree with `make lint`.
default_install_hook_types: [pre-commit, pre-push]
exclude: ^tests/fixtures/
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix
        language: system
        types: [python]
        stages: [pre-commit]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format
        language: system
        types: [python]
        stages: [pre-commit]
      - id: quick
        name: make quick
        entry: make quick
        language: system
        pass_filenames: false
        always_run: true
        stages: [pre-push]
