"""The web app's templates and static files, which build on the report's."""

from __future__ import annotations

from pathlib import Path

from flask import Response, send_from_directory
from jinja2 import Template

from agent_reach.report.templating import FOLDER, environment

TEMPLATES = Path(__file__).with_name("templates")
_STATIC = Path(__file__).with_name("static")
_OWN_FILES = frozenset(file.name for file in _STATIC.iterdir())


def page_template(name: str) -> Template:
    return environment(TEMPLATES).get_template(name)


def static_file(filename: str) -> Response:
    return send_from_directory(_STATIC if filename in _OWN_FILES else FOLDER / "static", filename)
