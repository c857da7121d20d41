"""Records an agent from inside its process."""
