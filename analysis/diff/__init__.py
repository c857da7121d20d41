"""Compares two sets of runs on one set of states. docs/diff.md gives the method."""
