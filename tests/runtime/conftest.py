"""A probe that records into the test's own folder."""

import json

import pytest

import agent_reach as reach
from agent_reach.probe import privacy, scope, setup


@pytest.fixture(autouse=True)
def clean_probe(monkeypatch):
    monkeypatch.setenv("AGENT_REACH_STRICT", "1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield
    setup.shutdown()
    privacy.policies.clear()
    scope.innermost.set(None)


class Sessions:
    def __init__(self, folder):
        self.folder = folder

    def runs(self):
        assert reach.flush()
        return [json.loads(file.read_text("utf-8")) for file in sorted(self.folder.glob("*.run.jsonl"))]

    def summary(self):
        assert reach.flush()
        return reach.analyze(self.folder, embed_model="lexical")


@pytest.fixture
def sessions(tmp_path):
    reach.init(store=tmp_path / "sessions")
    return Sessions(tmp_path / "sessions")
