"""The Failure paths page."""

from __future__ import annotations

from flask import Blueprint

from agent_reach.webapp.pages import Navigation
from agent_reach.webapp.request import current_analysis, render_page

blueprint = Blueprint("paths", __name__)
NAVIGATION = Navigation("Failure paths", "paths.page", 30)


@blueprint.get("/paths")
def page() -> str:
    return render_page("pages/paths.html", current_analysis())
