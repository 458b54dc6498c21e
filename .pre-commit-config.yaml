# The hooks call the project's own pinned tools, so that they agree with CI.
repos:
  - repo: local
    hooks:
      - id: python
        name: ruff, mypy and the layering
        entry: make --silent lint
        language: system
        files: \.(py|ipynb|toml)$
        pass_filenames: false
      - id: js
        name: Biome, tsc and the bundle
        entry: make --silent lint-js
        language: system
        files: ^(js|nbtools/widgets/static)/
        pass_filenames: false
