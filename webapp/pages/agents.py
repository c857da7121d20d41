"""The page of the agent matrix."""

from flask import Blueprint

from agent_reach.analysis.metrics.agents import agent_matrix
from agent_reach.webapp.pages import Navigation
from agent_reach.webapp.request import current_analysis, render_page

blueprint = Blueprint("agents", __name__)
NAVIGATION = Navigation("Agents", "agents.page", order=55)


@blueprint.get("/agents")
def page() -> str:
    shown = current_analysis()
    channels = shown.keep("agent matrix", lambda: agent_matrix(shown.analysis.view))
    return render_page("pages/agents.html", shown, channels=channels)
