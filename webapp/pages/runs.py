"""The list of runs, the page of one run, and setting its verdict."""

from __future__ import annotations

import json
import re
from operator import methodcaller

import numpy as np
from flask import Blueprint, redirect, request
from werkzeug.exceptions import BadRequest, NotFound
from werkzeug.wrappers import Response

from agent_reach.analysis.examples import comparisons, readable
from agent_reach.analysis.outcomes import Runs, as_runs
from agent_reach.graph import EVERYTHING
from agent_reach.model import PERSON, Label
from agent_reach.store.bodies import unpack
from agent_reach.store.protocol import StoredRun
from agent_reach.webapp.cached_analysis import CachedAnalysis
from agent_reach.webapp.pages import Navigation
from agent_reach.webapp.request import backend, changed, current_analysis, link, project_name, render_page
from agent_reach.webapp.transcript import draw_path, turns

blueprint = Blueprint("runs", __name__)
NAVIGATION = Navigation("Runs", "runs.listing", 40)

_PAGE_SIZE = 50
_MOST_WORDS = 12


@blueprint.get("/runs")
def listing() -> str:
    shown, number = current_analysis(), request.args.get("page", "1")
    if not re.fullmatch(r"[1-9][0-9]{0,8}", number):
        raise BadRequest("`page` must be a whole number from 1.")
    among, runs = _among(shown)
    phrases = re.findall(r'"([^"]+)"|(\S+)', request.args.get("q", "").casefold())
    if words := tuple(quoted or plain for quoted, plain in phrases):
        if len(words) > _MOST_WORDS:
            raise BadRequest(f"A search takes at most {_MOST_WORDS} words. Put a longer phrase in quotes.")
        is_deep = bool(request.args.get("transcripts"))
        found = shown.keep(
            ("search", words, is_deep),
            lambda: _in_transcripts(shown, words) if is_deep else shown.facts.index.search(words),
        )
        runs = found if runs is None else np.intersect1d(runs, found, assume_unique=True)
    paged = shown.facts.index.page(runs, int(number), _PAGE_SIZE)
    return render_page("pages/runs.html", shown, paged=paged, among=among)


@blueprint.get("/runs/<key>")
def page(key: str) -> str:
    """The run is read from the store, so it is current and no filter hides it."""
    shown = current_analysis(where=EVERYTHING, hurried=True)
    trajectory, _, body = _stored(key)
    analysis = shown.analysis
    path = turns(analysis, trajectory, readable(analysis.project, body))
    places = shown.keep(
        "keys", lambda: {each.key: run for run, each in enumerate(analysis.view.trajectories)}
    )
    run = places.get(key, -1)
    is_current = run >= 0 and analysis.view.trajectories[run].verdict == trajectory.verdict
    compared = comparisons(backend().store, analysis.project, analysis.view, [run] * is_current)
    labels = backend().store.labels_of(project_name(), trajectory.run_id)
    return render_page(
        "pages/run.html",
        shown,
        trajectory=trajectory,
        turns=path,
        comparison=compared.get(run),
        network=draw_path(analysis, shown.facts.overall.value or 0, trajectory, path),
        labels=[label for label in labels if label.version in (None, trajectory.version or "")],
        findings=[
            (finding, finding.first[run])
            for finding in analysis.findings
            if run in finding.first and not finding.lead
        ],
    )


@blueprint.post("/runs/<key>/verdict")
def verdict(key: str) -> Response:
    trajectory, chosen = _stored(key).trajectory, request.form.get("verdict")
    if chosen not in ("success", "failure", "withdraw"):
        raise BadRequest("`verdict` must be success, failure or withdraw.")
    label = Label(trajectory.run_id, chosen == "success", PERSON, trajectory.version or "")
    change = "remove_labels" if chosen == "withdraw" else "put_labels"
    backend().store.write(project_name(), methodcaller(change, [label]))
    changed(project_name())
    return redirect(link("runs.page", key=key), 303)


def _stored(key: str) -> StoredRun:
    for run in backend().store.runs(project_name(), [key]):
        return run
    raise NotFound(f"Project {project_name()!r} has no such run. It may have been deleted.")


def _among(shown: CachedAnalysis) -> tuple[str | None, Runs | None]:
    """The state, finding or failure path that the URL narrows the list to, in words, and its runs."""
    analysis, wanted = shown.analysis, request.args.get("among")
    if not wanted:
        return None, None
    if state := analysis.states.get(analysis.view.shown.get(wanted, wanted)):
        return f"through “{state.caption}”", state.runs
    for finding in analysis.findings:
        if finding.id == wanted:
            return f"with the finding “{finding.title}”", finding.runs
    for place, path in enumerate(analysis.failure_paths, 1):
        if path.id == wanted:
            return f"on failure path {place}", path.runs
    return "of a state, finding or path that these runs no longer show", as_runs(())


def _in_transcripts(shown: CachedAnalysis, words: tuple[str, ...]) -> Runs:
    places = {trajectory.key: run for run, trajectory in enumerate(shown.analysis.view.trajectories)}
    found = []
    for key, body in backend().store.bodies(project_name(), places):
        run = unpack(body)
        said = [run.run_id, run.task_id or "", *(event.content or "" for event in run.events)]
        calls = [(call.name, call.arguments) for event in run.events for call in event.calls]
        text = "\n".join([*said, json.dumps(calls, ensure_ascii=False)]).casefold()
        if all(word in text for word in words):
            found.append(places[key])
    return as_runs(found)
