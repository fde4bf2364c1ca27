# The frameworks that `./dev test --all` and `./dev bench` run against.
channels: [conda-forge]
dependencies:
  - python=3.12
  - pytorch-cpu>=2.10
  - jax=0.10.2
  - jaxlib=*=cpu*
  - scipy
  - ml_dtypes
  - pytest
  - pip
  - setuptools
