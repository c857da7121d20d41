"""`python -m agent_reach.cli`, for starting a command with the running interpreter."""

from agent_reach.cli.main import main

main(prog_name="agent-reach")
