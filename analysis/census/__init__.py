"""Runs as columns of numbers, from which every count is taken. A large project keeps its own in the store."""
