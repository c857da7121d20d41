"""Makes a project's states again from its stored runs."""

from __future__ import annotations

from agent_reach.errors import StoreError
from agent_reach.ingest.pipeline import BATCH, place_and_put
from agent_reach.ingest.prepare import Preparer
from agent_reach.ingest.settings import Choices
from agent_reach.ingest.stored_secrets import cleaned_bundles
from agent_reach.redaction.fingerprint import redact_expectation, redact_run
from agent_reach.redaction.redactor import Redactor
from agent_reach.reducer.embedders import Embedder
from agent_reach.reducer.reducer import Reducer, gists_of
from agent_reach.reducer.vectors import GistVectors
from agent_reach.store.bodies import unpack
from agent_reach.store.opening import existing_project
from agent_reach.store.protocol import Store, Transaction


def rebuild(store: Store, name: str, choices: Choices | None = None) -> int:
    """Redact and reduce the stored runs again in key order, with the settings chosen now. All or nothing."""
    choices = choices or Choices()
    project = existing_project(store, name)
    settings = choices.over(project.settings)
    preparer = Preparer.of(settings)
    started = {trajectory.key: trajectory.started_at for trajectory in store.trajectories(name)}
    redactor = Redactor(choices.rules.redact if choices.rules else ())
    expectations = [redact_expectation(redactor, each) for each in store.expectations(name)]
    prepared = [
        preparer.prepare(redact_run(redactor, unpack(body)), started[key])
        for key, body in store.bodies(name, started)
    ]
    vectors = GistVectors(Embedder(settings.embed_model), gists_of(each.walk for each in prepared))

    def change(transaction: Transaction) -> None:
        if transaction.project() != project:
            raise StoreError(
                "The project changed during the rebuild, so nothing was done. Pause ingest and try again."
            )
        transaction.reset(settings)
        transaction.put_expectations(expectations)
        for bundles in cleaned_bundles(transaction.bundles, list(started), redactor):
            transaction.bundles.put(bundles)
        reducer = Reducer(settings.threshold)
        for start in range(0, len(prepared), BATCH):
            place_and_put(transaction, reducer, prepared[start : start + BATCH], vectors)

    store.write(name, change)
    return len(prepared)
