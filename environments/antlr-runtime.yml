# This package overwrites GoogleTest's headers, so it has a prefix of its own.
channels: [conda-forge]
dependencies:
  - antlr-cpp-runtime=4.13.1
