"""The sentences that the terminal, the report and the summary all use."""

from __future__ import annotations

from collections.abc import Iterator

from agent_reach.analysis.causes.expectations import unknown_expected_tools
from agent_reach.analysis.findings.finding import Finding
from agent_reach.analysis.project import ProjectAnalysis
from agent_reach.analysis.risk.estimate import HOW_TO_ESTIMATE
from agent_reach.analysis.view import GraphView
from agent_reach.expected import UNREAD
from agent_reach.graph import Cause
from agent_reach.reducer.embedders import unsuited_texts
from agent_reach.words import counted

HOW_TO_JUDGE = "Add verdicts with --labels FILE, --check module:function, or a `success` field in each run."
_NONE_SIGNIFICANT = "No finding is tied to failure beyond chance in this many runs, so take them as leads."
_HOW_TO_BE_SURE = (
    "A cause is sure where the task has `expected_calls`, or a successful run with its `task_id`."
)
_GROUNDS = {
    "expected": "sure, by its expected calls",
    "trials": "sure, by a good trial",
    "flag": "a guess, from a flag",
    "guess": "a guess",
}


def basis_note(view: GraphView) -> str:
    """What the figures rest on, and how to improve on it."""
    outcomes, runs = view.outcomes, len(view.trajectories)
    unknown = sum(trajectory.verdict == "unknown" for trajectory in view.trajectories)
    if outcomes.basis == "verdicts":
        if unknown:
            return f"Based on verdicts. Rates leave out {counted(unknown, 'run')} without one. {HOW_TO_JUDGE}"
        if outcomes.failed.all():
            return "Based on verdicts. Every run failed, so findings are ranked by size. Add good runs to compare with."
        return "Based on verdicts: every run has one."
    lacking = "No run has a verdict" if unknown == runs else f"{unknown:,} of {runs:,} runs have no verdict"
    return (
        f"{lacking}, so a run without one counts as troubled if it holds a stuck loop or ends badly, and is "
        f"otherwise unverified. This misses failures that end politely. {HOW_TO_JUDGE}"
    )


def explained_note(view: GraphView) -> str:
    """How far the failures are explained, and what would explain more. Empty where there are none."""
    failures, sure, guessed, unexplained = view.explained
    if not failures:
        return ""
    text = (
        f"Of {counted(failures, f'{view.outcomes.word} run')}, {sure:,} {'is' if sure == 1 else 'are'} explained "
        f"for sure, {guessed:,} guessed and {unexplained:,} unexplained."
    )
    has_writes = any(not write.in_workspace for run in view.trajectories for write in run.checked.effects)
    has_expected = any(run.checked.expected is not None for run in view.trajectories)
    return text + f" {_HOW_TO_BE_SURE}" * (has_writes and not has_expected and sure < failures)


def grounds(cause: Cause) -> str:
    """How far a cause can be trusted."""
    return _GROUNDS[cause.evidence]


def notes(analysis: ProjectAnalysis) -> list[str]:
    """What to know before reading the findings. The basis comes first."""
    said = [basis_note(analysis.view)]
    if (
        analysis.findings
        and analysis.view.outcomes.basis == "verdicts"
        and not analysis.view.outcomes.failed.all()
    ):
        said += [_NONE_SIGNIFICANT] * (not any(each.significant or each.sure for each in analysis.findings))
    said += filter(None, [analysis.view.sources.judge_note, _estimate_note(analysis.view)])
    said += filter(None, [explained_note(analysis.view), *_expected_call_notes(analysis)])
    if blank := sum(
        trajectory.metadata.get("content_captured") == "false" for trajectory in analysis.view.trajectories
    ):
        said.append(
            f"{counted(blank, 'run')} came with content capture off, so their states rest on structure alone."
        )
    model = analysis.project.settings.embed_model
    if unsuited_texts(model, [gists[0] for gists in analysis.view.gists.values()]):
        said.append(
            f"{model} is an English model and much of this text is in another script, so states may be poor. "
            "Use --embed-model lexical, with `agent-reach rebuild` for a stored project."
        )
    if analysis.seen_once > 0.5 and len(analysis.view.trajectories) > 1:
        said.append(
            f"{analysis.seen_once:.0%} of the states before folding were seen only once. "
            "`agent-reach tune` shows whether a lower --threshold suits these runs."
        )
    return said


def _estimate_note(view: GraphView) -> str:
    if view.estimate:
        return view.estimate.note
    is_lacking = view.sources.judge_alone or any(run.verdict == "unknown" for run in view.trajectories)
    return HOW_TO_ESTIMATE if is_lacking else ""


def _expected_call_notes(analysis: ProjectAnalysis) -> Iterator[str]:
    runs = analysis.view.trajectories
    if unread := [cause for run in runs if (cause := run.metadata.get(f"{UNREAD}.cause"))]:
        yield f"The expected calls of {counted(len(unread), 'run')} could not be read: {unread[0]}."
    if unknown := unknown_expected_tools(runs):
        yield unknown


def strength(finding: Finding) -> str:
    if finding.sure:
        return "sure"
    if finding.lead:
        return "a lead"
    if finding.significant:
        return "significant"
    return "counted, not compared" if finding.accounts_for is None else "could be chance"
