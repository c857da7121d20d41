"""The family of exceptions. Each message names the cause and, where there is one, the remedy."""


class ReachError(Exception):
    """Base of every error that Agent-Reach raises on purpose."""


class InputError(ReachError):
    """A file, record or option cannot be used. `part` is the piece of a larger record that is at fault."""

    def __init__(self, message: str, part: object = None) -> None:
        super().__init__(message)
        self.part = part


class EmbedderError(ReachError):
    """The embedder cannot be loaded, or gave no usable vectors."""


class StoreError(ReachError):
    """The database cannot be used as asked."""
