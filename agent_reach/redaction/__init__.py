"""Finds secrets and personal data, and replaces them with keyed hashes."""
