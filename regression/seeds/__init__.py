"""Turns failed runs into regression cases. docs/seeds.md gives the format."""
