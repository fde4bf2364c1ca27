"""The fixed parts of the Python packages that opc generates. The modules here are copied into each package."""
