"""From suspects to ranked findings."""
