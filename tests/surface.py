"""Describes the public surface as plain data: names with their parameters, commands, routes and the summary's keys.

`python tests/surface.py` prints it, for a release's folder in migrations/released.
"""

import inspect
import json
import tempfile
from importlib import import_module
from pathlib import Path

import click

PUBLIC_MODULES = (
    "agent_reach",
    "agent_reach.scheduler",
    "agent_reach.runtime",
    "agent_reach.cypher.subgraph",
)


def parameters(function):
    """Each as its name, its kind and its default, which is null where it is required."""

    def default(value):
        plain = isinstance(value, str | int | float | tuple | None)
        return None if value is inspect.Parameter.empty else repr(value) if plain else "..."

    try:
        found = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [[each.name, each.kind.name, default(each.default)] for each in found if each.name[0] != "_"]


def members(name, value):
    yield name, parameters(value)
    if inspect.isclass(value):
        for owner in value.__mro__:
            if owner.__module__.startswith("agent_reach"):
                for member in vars(owner):
                    if not member.startswith("_"):
                        yield f"{name}.{member}", parameters(getattr(value, member, None))


def names(analysis):
    found = dict(members("Analysis", type(analysis)))
    for module in map(import_module, PUBLIC_MODULES):
        for name in module.__all__:
            found |= members(f"{module.__name__}.{name}", getattr(module, name))
    return found


def commands(group, prefix=""):
    context, found = click.Context(group), {}
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        found[prefix + name] = sorted(
            spelling
            for each in command.params
            for spelling in (*each.opts, *each.secondary_opts, *([each.envvar] if each.envvar else []))
        )
        if isinstance(command, click.Group):
            found |= commands(command, f"{prefix}{name} ")
    return found


def keys(value):
    """Those of the summary, and those of each record in its lists."""
    found = set(value)
    for key, part in value.items():
        if isinstance(part, list):
            found |= {f"{key}[].{name}" for each in part if isinstance(each, dict) for name in each}
    return sorted(found | {f"{key}.{name}" for key in ("reach", "coverage", "spend") for name in value[key]})


def surface(folder):
    from chats import write_runs
    from shop_runs import shop_runs

    import agent_reach as reach
    from agent_reach.cli.main import main
    from agent_reach.webapp.app import create_app

    analysis = reach.analyze(write_runs(Path(folder, "surface.jsonl"), shop_runs(120)), embed_model="lexical")
    rules = create_app(None).url_map.iter_rules()
    return {
        "names": names(analysis),
        "commands": commands(main),
        "routes": sorted(
            f"{method} {rule}" for rule in rules for method in rule.methods - {"HEAD", "OPTIONS"}
        ),
        "summary": keys(analysis),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(surface(scratch), sort_keys=True))
