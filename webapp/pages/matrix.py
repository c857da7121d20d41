"""The page of the state × action matrix and the tools."""

from __future__ import annotations

from flask import Blueprint

from agent_reach.report.tables import action_matrix
from agent_reach.webapp.pages import Navigation
from agent_reach.webapp.request import current_analysis, render_page

blueprint = Blueprint("matrix", __name__)
NAVIGATION = Navigation("Matrix", "matrix.page", 50)


@blueprint.get("/matrix")
def page() -> str:
    shown = current_analysis()
    matrix = shown.keep("matrix", lambda: action_matrix(shown.analysis, most_rows=150, most_columns=40))
    return render_page("pages/matrix.html", shown, matrix=matrix)
