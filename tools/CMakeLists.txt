# Programs for opc's developers.
