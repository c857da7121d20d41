"""Parts that close an agent's gaps in tools, context, permissions and memory. Each works alone."""

from agent_reach.runtime.amendments import Proposal
from agent_reach.runtime.chat_model import ChatModel
from agent_reach.runtime.context import Context, Passage
from agent_reach.runtime.declarations import DataSource, PermissionPoint, Tool
from agent_reach.runtime.executor import Executor
from agent_reach.runtime.failures import Failure, StepError
from agent_reach.runtime.health import Health
from agent_reach.runtime.memory import Memory, Summary, Turn
from agent_reach.runtime.monitor import Monitor
from agent_reach.runtime.optimizer import Optimizer
from agent_reach.runtime.outcome import Outcome
from agent_reach.runtime.permissions import Grant, Permissions
from agent_reach.runtime.planner import Planner
from agent_reach.runtime.registry import Registry
from agent_reach.runtime.request import Request, Step, Ticket
from agent_reach.runtime.runtime import Runtime

__all__ = [
    "ChatModel",
    "Context",
    "DataSource",
    "Executor",
    "Failure",
    "Grant",
    "Health",
    "Memory",
    "Monitor",
    "Optimizer",
    "Outcome",
    "Passage",
    "PermissionPoint",
    "Permissions",
    "Planner",
    "Proposal",
    "Registry",
    "Request",
    "Runtime",
    "Step",
    "StepError",
    "Summary",
    "Ticket",
    "Tool",
    "Turn",
]
