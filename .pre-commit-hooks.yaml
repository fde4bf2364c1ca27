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
