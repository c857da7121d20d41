"""`bad_arguments`: a call does not fit its tool's schema."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from agent_reach.checks.decisions import Decisions, MadeCall, quoted
from agent_reach.model import Flag, tool_definition

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
# Where no schema was recorded, the tool's own complaint is all there is to go by.
_COMPLAINT = re.compile(
    r"(?:missing|unexpected|unknown|invalid) (?:\w+ ){0,3}(?:argument|parameter)|validation error|field required"
    r"|\bnot provided\b|\bmust be one of\b|缺少.{0,12}参数|参数.{0,12}(?:缺失|无效|不合法)|未提供|不能为空",
    re.I,
)


def flags(run: Decisions) -> Iterator[Flag]:
    validators: dict[str, Any] = {}
    for made in run.calls:
        name = made.call.name
        if name not in validators:
            validators[name] = _validator_of(run.tools[name]) if name in run.tools else None
        if problem := _misfit(made, validators[name]):
            yield Flag("bad_arguments", made.decision, f"The arguments of {name} do not fit: {problem}", name)


def _misfit(made: MadeCall, validator: Any) -> str | None:
    arguments = made.call.arguments
    if isinstance(arguments, str) and arguments.lstrip().startswith("{") and not made.worked:
        return "they are not valid JSON."
    if validator is None:
        is_of_the_tool = made.failed and made.nature.basis != "verb"
        return quoted(made.answer) if is_of_the_tool and _COMPLAINT.search(made.answer, 0, 200) else None
    if made.worked and not isinstance(arguments, dict):
        return None  # The recorder kept them in a form of its own.
    # Models fill optional arguments with null, and tools take that as left out.
    if isinstance(arguments, dict):
        arguments = {name: value for name, value in arguments.items() if value is not None}
    try:
        errors = validator.iter_errors(arguments or {})
        error = next((each for each in errors if "[redacted-" not in str(each.instance)[:40]), None)
    except Exception:  # The schema is at fault, as with a reference that leads nowhere.
        return None
    if error is None:
        return None
    where = ".".join(map(str, error.absolute_path))
    return f"{where}: {error.message[:160]}." if where else f"{error.message[:160]}."


def _validator_of(tool: Mapping[str, Any]) -> Any:
    definition = tool_definition(tool)
    schema = next((definition[key] for key in _SCHEMA_KEYS if isinstance(definition.get(key), Mapping)), None)
    return _validator(json.dumps(schema, default=str)) if schema else None


@lru_cache(maxsize=1_024)
def _validator(schema: str) -> Any:
    from jsonschema import Draft202012Validator
    from referencing import Registry

    # An empty registry, so that no `$ref` is ever fetched.
    return Draft202012Validator(json.loads(schema), registry=Registry())
