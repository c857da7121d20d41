"""Under a 1 GB cap on memory a line of 100 MB loads, and what is past the limits is refused quickly."""

from __future__ import annotations

import json
import resource
import subprocess
import tempfile
import time
from pathlib import Path

from measuring import AGENT_REACH, Targets


def line(run_id: str, result: str = "Found.") -> str:
    call = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "look", "arguments": "{}"}}]}
    messages = [{"role": "user", "content": "Hello"}, call, {"role": "tool", "content": result}]
    return json.dumps({"run_id": run_id, "messages": messages}) + "\n"


def analyze_between_two_runs(middle: str) -> tuple[dict[str, int], float]:
    """The summary, and the seconds taken. The cap is on address space, which is the strictest kind."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "runs.jsonl").write_text(line("first") + middle + line("last"))
        start = time.perf_counter()
        done = subprocess.run(
            [AGENT_REACH, "analyze", "runs.jsonl", "--json", "-"],
            cwd=folder,
            capture_output=True,
            check=False,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30)),
        )
        return json.loads(done.stdout or '{"runs": 0, "rejected": 0}'), time.perf_counter() - start


if __name__ == "__main__":
    targets = Targets()
    _, plain = analyze_between_two_runs("")
    for what, middle, rejected in [
        ("a line of 100 MB loads", lambda: line("long", "Row 12 of a long result. " * 2**22), 0),
        ("a line of 300 MB is refused", lambda: line("long", "x" * 300 * 2**20), 1),
        ("JSON nested 100,000 deep is refused", lambda: f'{{"messages": {"[" * 10**5}{"]" * 10**5}}}\n', 1),
    ]:
        summary, seconds = analyze_between_two_runs(middle())
        figure = f"{summary['runs']} runs, in {seconds / plain:.1f} times the usual time"
        targets.check(what, figure, (summary["runs"], summary["rejected"]) == (3 - rejected, rejected))
    targets.finish()
