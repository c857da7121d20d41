"""The page of regression seeds, and their file."""

import json
from functools import partial

from flask import Blueprint, Response

from agent_reach.analysis.examples import load_runs
from agent_reach.regression.seeds.choosing import SeedChoice, choose_cases
from agent_reach.regression.seeds.records import seed_records
from agent_reach.webapp.cached_analysis import CachedAnalysis
from agent_reach.webapp.pages import Navigation
from agent_reach.webapp.request import backend, current_analysis, render_page

blueprint = Blueprint("seeds", __name__)
NAVIGATION = Navigation("Seeds", "seeds.page", order=72)


@blueprint.get("/seeds")
def page() -> str:
    shown = current_analysis()
    return render_page("pages/seeds.html", shown, cases=_cases(shown))


@blueprint.get("/seeds.jsonl")
def download() -> Response:
    shown = current_analysis(fresh=True)
    records = seed_records(
        shown.analysis.view, _cases(shown), partial(load_runs, backend().store, shown.analysis)
    )
    return Response(
        "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records),
        mimetype="application/x-ndjson",
        headers={"Content-Disposition": "attachment; filename=seeds.jsonl"},
    )


def _cases(shown: CachedAnalysis) -> list[SeedChoice]:
    return shown.keep(("seeds", shown.names), lambda: choose_cases(shown.analysis))
