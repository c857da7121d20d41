"""The sentences that the terminal, the report and the summary all use."""

from __future__ import annotations

from agent_reach.analysis.findings.finding import Finding
from agent_reach.analysis.project import ProjectAnalysis
from agent_reach.analysis.view import GraphView
from agent_reach.reducer.embedders import unsuited_texts
from agent_reach.words import counted

HOW_TO_JUDGE = "Add verdicts with --labels FILE, --check module:function, or a `success` field in each run."
_NONE_SIGNIFICANT = "No finding is tied to failure beyond chance in this many runs, so take them as leads."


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


def notes(analysis: ProjectAnalysis) -> list[str]:
    """What to know before reading the findings. The basis comes first."""
    said = [basis_note(analysis.view)]
    if (
        analysis.findings
        and analysis.view.outcomes.basis == "verdicts"
        and not analysis.view.outcomes.failed.all()
    ):
        said += [_NONE_SIGNIFICANT] * (not any(finding.significant for finding in analysis.findings))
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


def evidence(finding: Finding, view: GraphView) -> str:
    """A finding's numbers, worded as the association that they are."""
    word, failure, elsewhere = view.outcomes.word, finding.failure, finding.elsewhere
    if not failure.total or (finding.accounts_for is None and finding.p_value is None):
        return f"Seen in {len(finding.runs):,} of {counted(len(view.trajectories), 'run')}."
    verb = word if word == "failed" else f"were {word}"
    text = f"{failure} of these runs {verb}, against {elsewhere.value or 0:.0%} of the others."
    if finding.accounts_for is None:
        return f"{text} Too few of the others lasted as long to say how much it matters."
    if round(finding.accounts_for) < 1:
        return f"{text} Comparable runs fare no better."
    return f"{text} That is about {finding.accounts_for:,.0f} more than in comparable runs."


def strength(finding: Finding) -> str:
    if finding.significant:
        return "significant"
    return "counted, not compared" if finding.accounts_for is None else "could be chance"
