"""The three measures on tau-airline, and the layer tags against a model-labelled sample of real failures.

layer_labels.csv is a seeded sample of each corpus's failed runs. A model labelled it from abridged transcripts,
after the rules were written and before it saw any tag. "none" is a mistake that no missing layer explains,
so the tag "reasoning" agrees with it.
"""

import csv
from collections import Counter
from pathlib import Path

from measuring import Targets, corpus

import agent_reach as reach

EXPECTED = {"rate": 0.42, "first_try": 0.375, "depth": 5.455, "recovery": 0.25}


def summary_of(name: str) -> dict:
    folder = corpus(name)
    if (labels := folder / "labels.csv").exists():
        return reach.analyze(folder / "runs", labels=labels, embed_model="lexical")
    return reach.analyze(folder, embed_model="lexical")


def main() -> None:
    with Path(__file__).with_name("layer_labels.csv").open(encoding="utf-8") as file:
        sample = list(csv.DictReader(file))
    targets, pairs = Targets(), Counter()
    for name in dict.fromkeys(row["corpus"] for row in sample):
        summary = summary_of(name)
        if name == "tau-airline":
            for measure, expected in EXPECTED.items():
                found = summary["reach"][measure]
                targets.check(f"tau-airline {measure} is {expected}", str(found), found == expected)
        tags = {tag["run_id"]: tag["layer"] for tag in summary["layer_tags"]}
        own = Counter((row["model_label"], tags[row["run_id"]]) for row in sample if row["corpus"] == name)
        pairs += own
        layers = summary["layers"]
        print(f"{name}: {layers}, {layers['undetermined'] / len(tags):.0%} undetermined\n  {agreement(own)}")
    print(f"All: {agreement(pairs)}")
    for (label, tag), runs in pairs.most_common():
        print(f"  labelled {label}, tagged {tag}: {runs}")
    targets.finish()


def agreement(pairs: Counter) -> str:
    tagged = sum(runs for (_, tag), runs in pairs.items() if tag != "undetermined")
    agreed = sum(runs for (label, tag), runs in pairs.items() if label == tag.replace("reasoning", "none"))
    layered = sum(runs for (label, _), runs in pairs.items() if label != "none")
    return (
        f"sample of {pairs.total()}: {tagged} tagged, of which {agreed} agree with the model's label; "
        f"{pairs.total() - tagged} undetermined; {layered} labelled with a layer"
    )


if __name__ == "__main__":
    main()
