"""How often causes are right: by the benchmarks' own answers, and by the labels of Who&When's authors."""

from __future__ import annotations

import gzip
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from measuring import Targets, corpus

import agent_reach as reach

FLOORS = {
    "tau-airline": {"trials.right": 0.75, "trials.sure_share": 0.48},
    "workbench": {"trials.right": 0.82, "trials.sure_share": 0.55},
}
EVERYWHERE = dict.fromkeys(("given.right", "given.argument", "trials.sure", "trials.argument"), 0.95)


def scores(name: str) -> dict[str, float]:
    folder = corpus(name)
    command = [
        sys.executable,
        folder.parents[1] / "tools" / "score_causes.py",
        *sorted(folder.glob("*.json*")),
    ]
    options = ["--only", "given,trials", "--command", f"'{sys.executable}' -m agent_reach.cli"]
    scored = json.loads(subprocess.run([*command, *options], stdout=subprocess.PIPE, check=True).stdout)
    return {f"{test}.{key}": value for test in ("given", "trials") for key, value in scored[test].items()}


def who_and_when() -> None:
    """The labels count messages, so they are turned into decisions, and the runs are analysed without them."""
    with gzip.open(corpus("magentic-one/runs.jsonl.gz"), "rt", encoding="utf-8") as file:
        runs = [json.loads(line) for line in file]
    labels, speakers = {}, {}
    for run in runs:
        label, messages = run.pop("metadata"), run["messages"]
        decision = sum(message["role"] == "assistant" for message in messages[: int(label["mistake_step"])])
        labels[run["run_id"]] = decision, label["mistake_agent"].lower()
        speakers[run["run_id"]] = [each["name"].lower() for each in messages if each["role"] == "assistant"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "runs.jsonl")
        path.write_text("".join(json.dumps(run) + "\n" for run in runs), encoding="utf-8")
        lines = reach.explain(path)
    blamed = {
        line["run_id"]: step for line in lines if (step := (line["cause"] or {}).get("decision")) is not None
    }
    print(f"       magentic-one: a step is blamed in {len(blamed)} of {len(runs)} runs")
    for place, what in enumerate(("step", "agent")):
        right = sum(
            (step, speakers[name][step])[place] == labels[name][place] for name, step in blamed.items()
        )
        [(guess, best)] = Counter(label[place] for label in labels.values()).most_common(1)
        print(f"       the {what} matches in {right}; the best constant guess, {guess}, in {best}")


def main() -> None:
    targets = Targets()
    for name, floors in FLOORS.items():
        found = scores(name)
        for key, floor in (EVERYWHERE | floors).items():
            targets.check(f"{name}, {key} at least {floor}", str(found[key]), found[key] >= floor)
        print(f"       blaming the last write gives {found['trials.last_write']}")
    refused = sum(
        each["refused"]
        for each in reach.analyze(corpus("workbench"), embed_model="lexical")["writes"].values()
    )
    targets.check(
        "workbench, refused writes within 5% of 815", str(refused), abs(refused - 815) <= 0.05 * 815
    )
    who_and_when()
    targets.finish()


if __name__ == "__main__":
    main()
