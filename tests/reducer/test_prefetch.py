import itertools
import threading

import pytest
from chats import call, reply, user
from span_strategies import decoded
from spans import as_otlp, traced

from agent_reach.errors import EmbedderError
from agent_reach.ingest.live_spans import ingest_spans
from agent_reach.ingest.pipeline import Pipeline
from agent_reach.reducer import embedders, onnx, prefetch
from agent_reach.reducer.embedders import Embedder
from agent_reach.store.sqlite import SqliteStore

WORDS = "kettle parcel refund train violin fence tablet".split()
TEXTS = [" ".join(pair) for pair in itertools.product(WORDS, repeat=2)]


@pytest.fixture(autouse=True)
def embedded(monkeypatch, tmp_path):
    """An empty cache on two cores. Gives each text as the model takes it up."""
    monkeypatch.setenv("AGENT_REACH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(embedders, "embedding_threads", lambda: 2)
    seen, tokens = [], onnx.OnnxModel.tokens
    monkeypatch.setattr(
        onnx.OnnxModel, "tokens", lambda model, text: seen.append(text) or tokens(model, text)
    )
    return seen


def test_offered_texts_are_embedded_early_and_once_to_the_same_vectors(monkeypatch, tmp_path, embedded):
    embedder = Embedder()
    with embedder.prefetching() as offer:
        offer(TEXTS[:40])
        assert embedded == TEXTS[:40]
        prefetched = embedder.embed(TEXTS)
    assert embedded == TEXTS
    monkeypatch.setenv("AGENT_REACH_CACHE", str(tmp_path / "other"))
    assert (Embedder().embed(TEXTS) == prefetched).all()


def test_a_model_that_cannot_load_is_an_error_only_once_it_is_needed(monkeypatch):
    cached = Embedder().embed(TEXTS[:2])
    monkeypatch.setattr(onnx, "_WEIGHTS", onnx._TOKENIZER)
    embedder = Embedder()
    with embedder.prefetching() as offer:
        offer(TEXTS)
        assert (embedder.embed(TEXTS[:2]) == cached).all()
        with pytest.raises(EmbedderError, match="Cannot load"):
            embedder.embed(TEXTS)


def test_an_interruption_leaves_no_thread_behind():
    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt), Embedder().prefetching() as offer:
        offer(TEXTS)
        raise KeyboardInterrupt
    assert set(threading.enumerate()) <= before


def test_what_spans_say_is_embedded_before_the_last_of_them_is_decoded(monkeypatch, embedded):
    monkeypatch.setattr(prefetch, "_LOOKED_UP_AT_ONCE", 1)
    pipeline = Pipeline(SqliteStore(), "p")

    def spans(trace, asked, found, said):
        talk = [user(asked), *call("look", found), reply(said)]
        return decoded(as_otlp(traced(talk, tools=True, trace=trace))).spans

    def arriving():
        yield from spans(2, "kettle parcel", "Error: violin fence", "refund train")
        assert embedded == ["kettle parcel", "violin fence", "refund train"]

    ingest_spans(pipeline, spans(1, "Hello", "Found", "Bye"))
    embedded.clear()
    assert ingest_spans(pipeline, arriving()) == {"added": 1}
    assert len(embedded) == 3
