"""`analyze` with a cold embedding cache, beside a peer, and beside itself on ten times the runs."""

from __future__ import annotations

import compileall
import gzip
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import AGENT_REACH, ROOT, Measured, Targets, corpus, run_timed

from agent_reach.reducer.onnx import fetch_model

PEER = "traceroutine==0.5.0"


def analyze(path: Path, tries: int = 1) -> Measured:
    """The whole command, from start-up to the written report."""
    measured = []
    for _ in range(tries):
        with tempfile.TemporaryDirectory() as folder:
            measured.append(
                run_timed([AGENT_REACH, "analyze", path], {"AGENT_REACH_CACHE": folder}, Path(folder))
            )
    return sorted(measured)[tries // 2]


def compile_sources() -> None:
    """As installing does, and did for the peer. With PYTHONDONTWRITEBYTECODE set, each start would compile them again."""
    for package in ROOT.glob("*/__init__.py"):
        compileall.compile_dir(package.parent, quiet=1)


def peer_program() -> Path:
    """The peer, in an environment of its own."""
    home, uv = ROOT / "build" / "peers" / "traceroutine", Path(sys.executable).with_name("uv")
    if not (home / "bin" / "traceroutine").exists():
        subprocess.run([uv, "venv", "--quiet", "--clear", "--python", sys.executable, home], check=True)
        subprocess.run(
            [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", home, PEER], check=True
        )
    return home / "bin" / "traceroutine"


def write_copies(folder: Path, path: Path, copies: int) -> Path:
    """One plain file, which the peer can read too. Each copy has run and task ids of its own."""
    with path.open("w", encoding="utf-8") as out:
        for copy in range(copies):
            for file in sorted(folder.glob("*.gz")):
                for run in map(json.loads, gzip.decompress(file.read_bytes()).splitlines()):
                    ids = {"run_id": f"{copy}/{run['run_id']}", "task_id": f"{copy}/{run['task_id']}"}
                    out.write(json.dumps({"session_id": ids["run_id"]} | run | ids) + "\n")
    return path


def main() -> None:
    targets = Targets()
    airline, sql = corpus("tau-airline/gpt-4o-airline.json"), corpus("intercode-sql")
    fetch_model()
    compile_sources()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        one = write_copies(sql, folder / "one.jsonl", 1)
        command = [peer_program(), "--from", one, "--out", folder / "peer.html"]
        # In turns, so that a change in the machine's speed falls on both.
        turns = [(run_timed(command, cwd=folder), analyze(one)) for _ in range(5)]
        peer, small = (sorted(side)[2] for side in zip(*turns, strict=True))
        targets.check(
            "intercode-sql in at most 0.8 of traceroutine's time",
            f"{small.seconds / peer.seconds:.2f} ({small.seconds:.1f} s against {peer.seconds:.1f} s)",
            small.seconds <= 0.8 * peer.seconds,
        )
        targets.check("intercode-sql in under 1 GB", f"{small.megabytes:.0f} MB", small.megabytes < 1024)
        large = analyze(write_copies(sql, folder / "ten.jsonl", 10))
        figure = (
            f"{large.seconds / small.seconds:.1f} times ({large.seconds:.0f} s, {large.megabytes:.0f} MB)"
        )
        targets.check(
            "ten times the runs in at most 12 times as long", figure, large.seconds <= 12 * small.seconds
        )
    print(f"tau-airline, from file to report: {analyze(airline, tries=3).seconds:.1f} s")
    targets.finish()


if __name__ == "__main__":
    main()
