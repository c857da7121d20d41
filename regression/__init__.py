"""Whatever runs the user's agent: seeds, their replay, and exploring."""
