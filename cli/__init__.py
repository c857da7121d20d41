"""The agent-reach command."""
