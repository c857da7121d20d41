"""The error for a server that is down, which callers wait out or report as temporary."""

from agent_reach.errors import StoreError


class UnavailableError(StoreError):
    """The database or the broker does not answer just now. The same request may be made again."""


class QueueFullError(UnavailableError):
    """The queue is at its limit. The same request may be made again once workers have caught up."""
