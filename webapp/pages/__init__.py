"""The web app's pages and routes. Every module here is found automatically.

A module defines `blueprint`, a `flask.Blueprint`, and may define `NAVIGATION`, its entry in the top bar:

    blueprint = Blueprint("tools", __name__)
    NAVIGATION = Navigation("Tools", "tools.page", order=55)

    @blueprint.get("/tools")
    def page() -> str:
        shown = current_analysis()
        return render_page("pages/tools.html", shown, rows=shown.keep("tools", lambda: rows(shown.analysis)))

The project and the filter live in the query string. `request.py` has what a view needs:

    project_name()      the project asked for, checked; it need not exist yet
    current_filter()    the `Filter` in the URL
    current_analysis()  the cached `CachedAnalysis`; `where=` takes another filter, and `fresh=True` never a stale one
    backend()           `.store`, `.queue` (None without a broker), `.reading()`, `.choices`, `.db`,
                        `.submit(project, items)` through the queue if there is one, and `.ingest` directly
    changed(project)    after a page changes runs or verdicts, so that the next page shows the change
    request_body()      the body, unzipped and within the size limit
    link(endpoint, …)   a URL that keeps the project and the filter; templates have it too
    render_page(…)      a template that extends "page.html" and fills the blocks `title` and `main`, and
                        perhaps `head` and `scripts`. With a `CachedAnalysis` it sees `analysis`, `view` and `facts`.

Scripts are files in static/, as the content security policy allows no inline one. Whatever takes time in
proportion to the runs belongs in `shown.keep`. The token, the Host header and cross-site requests are checked
before any view runs. Errors become a page, or JSON under /api/. For other error bodies, give the blueprint an
`errorhandler(Exception)`, which also gets the guard's refusals, and pass the error to `error_pages.as_problem`.
"""

from __future__ import annotations

from functools import cache
from types import ModuleType
from typing import NamedTuple

from agent_reach.report.discovery import modules_of


class Navigation(NamedTuple):
    """Overview has order 10, Graph 20, Failure paths 30, Runs 40, Matrix 50 and Add runs 90."""

    label: str
    endpoint: str
    order: int


@cache
def pages() -> list[ModuleType]:
    return modules_of(__name__)


@cache
def navigation() -> list[Navigation]:
    entries = (page.NAVIGATION for page in pages() if hasattr(page, "NAVIGATION"))
    return sorted(entries, key=lambda entry: entry.order)
