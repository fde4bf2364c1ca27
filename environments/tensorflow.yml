# TensorFlow's pins conflict with the other frameworks', so it has an environment of its own.
channels: [conda-forge]
dependencies:
  - python=3.12.15
  - tensorflow-cpu=2.19.1
  - pytest=9.1.1
