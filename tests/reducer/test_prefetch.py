import itertools
import sys

import psutil
import pytest

from agent_reach.model import Event, Run
from agent_reach.reducer.embedders import Embedder
from agent_reach.reducer.prefetch import prefetching_embeddings
from agent_reach.reducer.situations import walk

WORDS = "kettle parcel refund train violin fence tablet volcano rice match module garden".split()
TEXTS = [" ".join(pair) for pair in itertools.product(WORDS, repeat=2)]
WALKS = [walk(Run(text, (Event("user", text),))) for text in TEXTS]


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("AGENT_REACH_CACHE", str(tmp_path / "cache"))


def offer_all(then=lambda: None):
    with prefetching_embeddings(Embedder()) as offer:
        for each in WALKS:
            offer(each)
        then()


def test_the_child_caches_the_very_vectors_that_this_process_would_make(monkeypatch, tmp_path):
    offer_all()
    assert Embedder().worth_caching(TEXTS) == []
    prefetched = Embedder().embed(TEXTS)
    monkeypatch.setenv("AGENT_REACH_CACHE", str(tmp_path / "other"))
    assert (Embedder().embed(TEXTS) == prefetched).all()


@pytest.mark.parametrize("program", ["no-such-python", "false"])
def test_a_child_that_cannot_start_or_dies_costs_nothing(monkeypatch, program):
    monkeypatch.setattr(sys, "executable", program)
    offer_all()
    assert Embedder().worth_caching(TEXTS) == TEXTS


def test_an_interruption_leaves_no_child_behind():
    before = set(psutil.Process().children())

    def interrupt():
        while not set(psutil.Process().children()) - before:
            pass
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        offer_all(interrupt)
    assert set(psutil.Process().children()) <= before
