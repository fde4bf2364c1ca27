# Hooks for pre-commit. They run the opc on PATH.
- id: opc-check
  name: opc check
  description: Checks .op files.
  entry: opc check
  language: system
  files: \.op$
  require_serial: true # or a fault in a file that several import would be reported by each process
- id: opc-fmt
  name: opc fmt
  description: Formats .op files in place.
  entry: opc fmt
  language: system
  files: \.op$
- id: opc-check-registrations
  name: opc check (registrations)
  description: Checks the PyTorch and TensorFlow registrations of a folder.
  entry: opc check
  args: [.]
  language: system
  files: \.(cc|cpp|cxx|c\+\+|cu|h|hh|hpp|hxx|cuh|pbtxt|schemas)$
  pass_filenames: false # an op and its kernels may lie in different files
