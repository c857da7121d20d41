"""The version of the recipe by which decisions become states. A project keeps the one that it was made with."""

REDUCER_VERSION = 2
"""Raise it with any change to gists, situations or vectors: projects then ask for a rebuild."""
READS_REFUSALS = 2
"""The first version in which a refusal in prose is a failed call. Gists and vectors are as in version 1."""
