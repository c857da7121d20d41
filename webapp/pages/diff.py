"""The page that compares two versions in the project."""

from collections.abc import Sequence
from dataclasses import replace

from flask import Blueprint, Response, jsonify, request
from werkzeug.exceptions import NotFound

from agent_reach.analysis.agent_setup import read_setup
from agent_reach.analysis.diff.compare import VersionDiff, compare
from agent_reach.analysis.diff.json import diff_json
from agent_reach.analysis.diff.sides import Side
from agent_reach.analysis.diff.text import as_markdown
from agent_reach.graph import Trajectory
from agent_reach.report.diff_page import SCRIPTS, diff_context
from agent_reach.webapp.cached_analysis import CachedAnalysis
from agent_reach.webapp.pages import Navigation
from agent_reach.webapp.request import backend, current_analysis, current_filter, render_page

blueprint = Blueprint("diff", __name__)
NAVIGATION = Navigation("Diff", "diff.page", order=70)


@blueprint.get("/diff")
def page() -> str:
    shown = _every_version(fresh=False)
    versions = _versions(shown)
    if len(versions) < 2:
        return render_page("pages/diff.html", shown, versions=versions, diff=None)
    pair = _chosen(versions)
    context = shown.keep(("diff page", pair), lambda: diff_context(_diff(shown, pair)))
    return render_page(
        "pages/diff.html", shown, versions=versions, pair=pair, diff_scripts=SCRIPTS, **context
    )


@blueprint.get("/diff.<any(json, md):form>")
def download(form: str) -> Response:
    shown = _every_version(fresh=True)
    diff = _diff(shown, _chosen(_versions(shown)))
    return jsonify(diff_json(diff)) if form == "json" else Response(as_markdown(diff), mimetype="text/plain")


def _every_version(*, fresh: bool) -> CachedAnalysis:
    """A filter on the outcome would decide the comparison, so only the other filters apply."""
    return current_analysis(
        where=replace(current_filter(), versions=(), verdicts=(), endings=()), fresh=fresh
    )


def _versions(shown: CachedAnalysis) -> dict[str, list[Trajectory]]:
    """Each version's runs, the oldest version first."""

    def gather() -> dict[str, list[Trajectory]]:
        versions: dict[str, list[Trajectory]] = {}
        for trajectory in sorted(
            shown.analysis.view.trajectories, key=lambda trajectory: trajectory.started_at
        ):
            versions.setdefault(trajectory.version or "", []).append(trajectory)
        return versions

    return shown.keep("diff versions", gather)


def _chosen(versions: dict[str, list[Trajectory]]) -> tuple[str, str]:
    """The two newest, unless the URL says otherwise."""
    newest = list(versions)[-2:]
    pair = request.args.get("before", newest[0]), request.args.get("after", newest[-1])
    for name in pair:
        if name not in versions:
            raise NotFound(f"No run of version {name!r} is in this project, within the filters.")
    return pair


def _diff(shown: CachedAnalysis, pair: tuple[str, str]) -> VersionDiff:
    project, view = shown.analysis.project, shown.analysis.view

    def side(name: str, trajectories: Sequence[Trajectory]) -> Side:
        setup = read_setup(backend().store, project.name, trajectories)
        ordered = sorted(trajectories, key=lambda trajectory: trajectory.key)
        return Side(name or "(no version)", project.settings, ordered, view.states, view.wordings, setup)

    versions = _versions(shown)
    return shown.keep(("diff", pair), lambda: compare(*(side(name, versions[name]) for name in pair)))
