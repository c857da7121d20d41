"""Puts the Flask app together from its guard, its pages and its error answers."""

from __future__ import annotations

from flask import Flask, Response, send_file
from werkzeug.routing import BaseConverter

from agent_reach.report.templating import vis_network_file
from agent_reach.webapp.assets import static_file
from agent_reach.webapp.backend import Backend
from agent_reach.webapp.error_pages import answer_error
from agent_reach.webapp.guard import Access, add_headers
from agent_reach.webapp.pages import navigation, pages
from agent_reach.webapp.request import MAX_BODY_BYTES


class _AnyText(BaseConverter):
    """Unlike `path`, it may also begin with a slash, as a project's name may."""

    regex = ".+?"
    part_isolating = False


def create_app(backend: Backend, access: Access | None = None) -> Flask:
    access = access or Access()
    app = Flask(__name__, static_folder=None, template_folder=None)
    app.config.update(
        MAX_CONTENT_LENGTH=MAX_BODY_BYTES, HAS_TOKEN=bool(access.token), NAVIGATION=navigation()
    )
    app.json.sort_keys = app.json.ensure_ascii = False  # type: ignore[attr-defined]
    app.extensions["agent_reach"] = backend
    app.url_map.converters["text"] = _AnyText
    app.url_map.merge_slashes = False
    app.before_request(access.check)
    app.after_request(add_headers)
    app.register_error_handler(Exception, answer_error)
    app.add_url_rule("/static/<path:filename>", "static", static_file)
    app.add_url_rule("/static/vis-network.js", "vis_network", _vis_network)
    for page in pages():
        app.register_blueprint(page.blueprint)
    return app


def _vis_network() -> Response:
    return send_file(vis_network_file())
