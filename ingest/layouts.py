"""Knows the folders that some tools write: which files only repeat or describe others, and which are one log together."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath

from agent_reach.ingest.files import InputFile

_EVENT_FILE = re.compile(r"(?:event-)?(\d{1,12})(?:-[\w-]+)?\.json")
_UUID_LENGTH = 36
_HARBOR_RESULTS = ("result.json", "results.json")


def logs_among(files: Sequence[InputFile]) -> list[list[InputFile]]:
    """The files to read. Nearly all stand alone, but OpenHands writes a file for each event."""
    paths = {file.name: PurePath(file.name.removesuffix(".gz")) for file in files}
    present = set(paths.values())
    folders = {folder for path in present for folder in path.parents}
    trials = {
        folder
        for path in present
        if path.parts[-2:] == ("agent", "trajectory.json")
        for folder in path.parents[1:4:2]
        if any(folder / name in present for name in _HARBOR_RESULTS)
    }
    logs: defaultdict[object, list[tuple[int, InputFile]]] = defaultdict(list)
    for file in files:
        path = paths[file.name]
        event = _EVENT_FILE.fullmatch(path.name) if path.parent.name == "events" else None
        if event:
            logs[path.parent].append((int(event[1]), file))
        elif file.is_named or not _is_by_product(path, present, folders, trials):
            logs[file.name].append((0, file))
    return [[file for _, file in sorted(log, key=lambda each: each[0])] for log in logs.values()]


def _is_by_product(
    path: PurePath, files: set[PurePath], folders: set[PurePath], trials: set[PurePath]
) -> bool:
    folder = path.parent
    if trials and (trial := next((each for each in path.parents if each in trials), None)):
        # A trial also holds its agent's own logs, from which the trajectory was made, and the task's files.
        is_trajectory = folder.name == "agent" and path.name.startswith("trajectory")
        return not is_trajectory and not (folder == trial and path.name in _HARBOR_RESULTS)
    if folder.name == "event_cache":  # OpenHands
        return folder.with_name("events") in folders
    # Claude Code keeps long results, notes on subagents and its memory beside its sessions.
    if folder.name == "tool-results":
        return (
            len(folder.parent.name) == _UUID_LENGTH
            or folder.parent.parent / f"{folder.parent.name}.jsonl" in files
        )
    if path.match("agent-*.meta.json") or path.match("projects/*/memory/*.md"):
        return True
    return path.name.startswith("checkpoint") and folder / "chats" in folders  # Gemini CLI
