# The frameworks that `./dev test --all` and the benchmarks run against.
channels: [conda-forge]
dependencies:
  - python=3.12.15
  - pytorch-cpu=2.10.0
  - jax=0.10.2
  - jaxlib=0.10.2=cpu*
  - numpy=2.5.4
  - scipy=1.18.1
  - ml_dtypes=0.5.4
  - transformers=5.17.0
  - pytest=9.1.1
  - pip=26.2.1
  - setuptools=84.0.0
