"""Figures about a set of runs: states, paths, tools, agents, coverage, reach and layers."""
