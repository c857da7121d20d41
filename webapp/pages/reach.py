"""The page of the three measures and the four layers."""

from flask import Blueprint

from agent_reach.report.sections.reach import context
from agent_reach.webapp.pages import Navigation
from agent_reach.webapp.request import current_analysis, render_page

blueprint = Blueprint("reach", __name__)
NAVIGATION = Navigation("Reach", "reach.page", order=35)


@blueprint.get("/reach")
def page() -> str:
    shown = current_analysis()
    return render_page("pages/reach.html", shown, **shown.keep("reach", lambda: context(shown.analysis)))
