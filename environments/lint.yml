# What `./dev lint` needs.
channels: [conda-forge]
dependencies:
  - clang-tools=22.1.0
  - clang=22.1.0
  - ruff=0.16.9
  - mypy=1.20.0
  - python=3.12.15
  - numpy=2.5.4
