"""Can this agent reach this goal: search, scoring and dispatch."""

from agent_reach.scheduler.action import Action
from agent_reach.scheduler.answer import Answer, Change, Plan, Rescue
from agent_reach.scheduler.backtest import Mistake, Replay, replay
from agent_reach.scheduler.fleet import Agent, Attempt, Report, Result, Score, Settings, Task
from agent_reach.scheduler.learned_model import LearnedModel, Outlook
from agent_reach.scheduler.model_file import Model, load_model
from agent_reach.scheduler.ray_executor import RayExecutor
from agent_reach.scheduler.reachability import ReachabilityGraph
from agent_reach.scheduler.recent_runs import RecentRuns
from agent_reach.scheduler.scheduler import Scheduler
from agent_reach.scheduler.state import ModelError, State

__all__ = [
    "Action",
    "Agent",
    "Answer",
    "Attempt",
    "Change",
    "LearnedModel",
    "Mistake",
    "Model",
    "ModelError",
    "Outlook",
    "Plan",
    "RayExecutor",
    "ReachabilityGraph",
    "RecentRuns",
    "Replay",
    "Report",
    "Rescue",
    "Result",
    "Scheduler",
    "Score",
    "Settings",
    "State",
    "Task",
    "load_model",
    "replay",
]
