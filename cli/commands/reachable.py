"""agent-reach reachable"""

from __future__ import annotations

import json
from dataclasses import asdict, replace
from typing import Any

import click

from agent_reach.cli.output import say, write_json


def _pairs(ctx: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    """A value is JSON where it can be read so, and else text."""
    pairs = {}
    for pair in given:
        name, equals, text = pair.partition("=")
        if not name or not equals:
            raise click.BadParameter(f"{pair!r} is not {parameter.metavar}")
        try:
            pairs[name] = json.loads(text.lower() if text in ("True", "False") else text)
        except ValueError:
            pairs[name] = text
    return pairs


@click.command("reachable")
@click.argument("model_file", metavar="MODEL")
@click.option(
    "--set", "features", multiple=True, metavar="FEATURE=VALUE", callback=_pairs, help="Change the start."
)
@click.option(
    "--fail-rate", "rates", multiple=True, metavar="ACTION=RATE", callback=_pairs, help="1 is an outage."
)
@click.option(
    "--max-steps", type=click.IntRange(0), help="The longest plan. By default the model's own, or 5."
)
@click.option("--json", "json_file", metavar="FILE", help="Write the answer as JSON; - for standard output.")
@click.option("--require", is_flag=True, help="Exit with 1 unless the goal is reachable.")
def command(
    model_file: str,
    features: dict[str, Any],
    rates: dict[str, Any],
    max_steps: int | None,
    json_file: str | None,
    require: bool,
) -> None:
    """Say whether a model's goal is reachable, by which plans, or what it would take."""
    from agent_reach.scheduler import load_model

    model = load_model(model_file)
    names = [action.name for action in model.actions]
    if unknown := [name for name in rates if name not in names]:
        raise click.UsageError(f"The model has no action {unknown[0]!r}. It has {', '.join(names)}.")
    actions = tuple(replace(each, fail_rate=rates.get(each.name, each.fail_rate)) for each in model.actions)
    graph = replace(model, actions=actions).graph()
    answer = graph.is_reachable(
        {**model.start.features, **features}, model.max_steps if max_steps is None else max_steps
    )
    if json_file:
        # TOML has dates, which JSON lacks.
        write_json(json_file, json.loads(json.dumps(asdict(answer), default=str)))
    if json_file != "-":
        say(answer.reason)
        if answer.most_robust:
            say(
                f"Most robust: {'the same' if answer.most_robust == answer.cheapest else answer.most_robust}."
            )
        for rescue in (change.rescue for change in answer.changes if change.rescue):
            say(f"With {rescue.agent}: {rescue.plan}.")
    if require and not answer:
        raise SystemExit(1)
