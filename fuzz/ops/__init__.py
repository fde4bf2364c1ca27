"""Tests the compiler against itself, with ops that are made from a seed. See docs/testing.md."""
