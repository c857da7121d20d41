"""Numbered schema steps for both stores."""
