"""`unknown_tool`: the agent calls a tool that is not on offer."""

from __future__ import annotations

import re
from collections.abc import Iterator

from agent_reach.checks.decisions import Decisions
from agent_reach.checks.refusals import names_no_tool
from agent_reach.model import Flag

_SAYS_SO = re.compile(
    r"(?:unknown|no such|not a valid|invalid|unregistered) (?:tool|function)(?! (?:call|arg|input|param))"
    r"|\btool \S{0,80} ?(?:is |was )?(?:not found|not available|not registered|does not exist)"
    r"|工具.{0,40}(?:不存在|未找到)|未知的?工具|(?:未找到|没有|找不到)(?:该|此|这个)?工具",
    re.I,
)


def flags(run: Decisions) -> Iterator[Flag]:
    """A call that worked has a tool, whatever the list on offer says: recorded lists are often partial."""
    for made in run.calls:
        name = made.call.name
        if made.worked or name in run.tools:
            continue
        is_said = made.failed and "tool" in made.answer[:200].lower().replace("工具", "tool").replace(
            "function", "tool"
        )
        if run.tools or (is_said and (names_no_tool(made.answer) or _SAYS_SO.search(made.answer, 0, 200))):
            yield Flag(
                "unknown_tool", made.decision, f"Called {name[:80]}, which is not a tool on offer.", name[:80]
            )
