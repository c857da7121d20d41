"""`analyze` with a cold embedding cache, beside the obvious recipe, a peer, and itself on ten times the runs."""

from __future__ import annotations

import gzip
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from measuring import AGENT_REACH, ROOT, Measured, Targets, corpus, run_timed

from agent_reach.reducer.onnx import model_file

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


def embed_raw_messages(path: Path) -> float:
    """Only the embedding of the last four raw messages before each decision: fp32, all cores, batches of 32."""
    import onnxruntime
    from tokenizers import Tokenizer

    texts = [
        "\n".join(
            f"{each['role']}: {each['content'] or json.dumps(each.get('tool_calls'))}"
            for each in run["traj"][max(0, at - 4) : at]
        )
        for run in json.loads(path.read_text(encoding="utf-8"))
        for at, message in enumerate(run["traj"])
        if message["role"] == "assistant"
    ]
    session = onnxruntime.InferenceSession(model_file("onnx/model.onnx"))
    tokenizer = Tokenizer.from_file(model_file("tokenizer.json"))
    tokenizer.enable_truncation(256)  # The model's own limit.
    tokenizer.enable_padding()
    texts.sort(key=len)  # As sentence-transformers does, so that little is padding.
    start = time.perf_counter()
    for at in range(0, len(texts), 32):
        encoded = tokenizer.encode_batch(texts[at : at + 32])
        ids, mask = (
            np.array([each.ids for each in encoded]),
            np.array([each.attention_mask for each in encoded]),
        )
        session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)})
    return time.perf_counter() - start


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
    model_file("onnx/model_quantized.onnx")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        one = write_copies(sql, folder / "one.jsonl", 1)
        command = [peer_program(), "--from", one, "--out", folder / "peer.html"]
        # In turns, so that a change in the machine's speed falls on both.
        turns = [(run_timed(command, cwd=folder), analyze(one)) for _ in range(5)]
        peer, small = (sorted(side)[2] for side in zip(*turns, strict=True))
        targets.check(
            "intercode-sql no slower than traceroutine",
            f"{small.seconds:.1f} s against {peer.seconds:.1f} s",
            small.seconds <= peer.seconds,
        )
        targets.check("intercode-sql in under 1 GB", f"{small.megabytes:.0f} MB", small.megabytes < 1024)
        large = analyze(write_copies(sql, folder / "ten.jsonl", 10))
        figure = (
            f"{large.seconds / small.seconds:.1f} times ({large.seconds:.0f} s, {large.megabytes:.0f} MB)"
        )
        targets.check(
            "ten times the runs in at most 12 times as long", figure, large.seconds <= 12 * small.seconds
        )
    # Last, because a command's peak memory counts this process's own at the time that it starts.
    ours, raw = analyze(airline, tries=3).seconds, embed_raw_messages(airline)
    targets.check(
        "tau-airline at least 10 times faster than embedding raw messages",
        f"{raw / ours:.1f} times ({ours:.1f} s against {raw:.1f} s)",
        raw >= 10 * ours,
    )
    targets.finish()


if __name__ == "__main__":
    main()
