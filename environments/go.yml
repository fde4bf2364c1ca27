# What bench/frontend.py needs.
channels: [conda-forge]
dependencies:
  - go-nocgo=1.26.3
  - time=1.10
  - python=3.12.15
