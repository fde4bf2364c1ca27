# The editor that `./dev test --all` runs the language server in.
channels: [conda-forge]
dependencies:
  - nvim=0.12.2
