"""Reads FOLDER/NAME lines until its input closes, then kills any of those servers that still run."""

import sys
from pathlib import Path

from agent_reach.workers.services.processes import Process

for path in map(Path, sys.stdin.read().splitlines()):
    Process(path.parent, path.name).stop(grace=0)
