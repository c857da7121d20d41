"""GET /metrics, in Prometheus's text format. It answers while a server is down, since that is when it is wanted."""

from __future__ import annotations

from flask import Blueprint, Response
from prometheus_client import CollectorRegistry, Gauge, generate_latest

from agent_reach.webapp.request import backend
from agent_reach.workers.status import platform_status

blueprint = Blueprint("metrics", __name__)
_OF_THE_QUEUE = {
    "backlog": ("backlog_messages", "Messages that are waiting or being worked on."),
    "limit": ("backlog_limit_messages", "The number of waiting messages at which senders are told to wait."),
    "oldest_seconds": ("oldest_message_age_seconds", "How long the oldest message has been in the backlog."),
    "dead_letters": ("dead_letters", "Messages that workers gave up on."),
    "workers": ("workers", "Workers that are alive."),
}


@blueprint.get("/metrics")
def metrics() -> Response:
    status, registry = platform_status(lambda: backend().store, backend().queue), CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"agent_reach_{name}", meaning, labels, registry=registry)

    gauge("database_up", "Whether the database answers.").set(status.runs is not None)
    stored = gauge("runs_stored", "Runs in a project.", "project")
    for project, runs in (status.runs or {}).items():
        stored.labels(project).set(runs)
    if backend().queue:
        gauge("queue_up", "Whether Redis answers.").set(status.queue is not None)
    for field, (name, meaning) in _OF_THE_QUEUE.items() if status.queue else ():
        gauge(name, meaning).set(getattr(status.queue, field))
    return Response(generate_latest(registry), content_type="text/plain; version=0.0.4; charset=utf-8")
