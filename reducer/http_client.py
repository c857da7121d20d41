"""Posts to an OpenAI-compatible endpoint, for embeddings or for chat, and waits out one that is busy."""

from __future__ import annotations

import json
import logging
import time
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from typing import Any

import httpx
import tenacity

from agent_reach.errors import ReachError
from agent_reach.values import as_number

_LONGEST_WAIT = 120
_CONNECTION_ATTEMPTS = 5
_backoff = tenacity.wait_exponential(multiplier=0.5, max=30)
_tls_context = cache(httpx.create_ssl_context)


class EndpointError(ReachError):
    """Its text is the bare cause. `status` is None where no answer came."""

    def __init__(self, cause: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.status, self.retry_after = status, retry_after


def post_json(url: str, key: str, body: Any, *, timeout: float, attempts: int = 1) -> bytes:
    """The answer's body. With 8 attempts, a busy server that names no time is given about a minute."""
    retrying = tenacity.Retrying(
        retry=_is_worth_retrying,
        stop=tenacity.stop_after_attempt(attempts),
        wait=lambda state: max(getattr(_failure(state), "retry_after", 0), _backoff(state)),
        before_sleep=_announce,
        reraise=True,
    )
    return retrying(_post, url, key, json.dumps(body), timeout)


def _post(url: str, key: str, body: str, timeout: float) -> bytes:
    headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})
    try:
        with httpx.Client(timeout=timeout, verify=_tls_context()) as client:
            # The extension tells the probe that this request is not the agent's.
            response = client.post(url, content=body, headers=headers, extensions={"agent_reach": True})
    except (httpx.LocalProtocolError, httpx.UnsupportedProtocol, httpx.InvalidURL, UnicodeError):
        # Their own messages may quote the key.
        raise EndpointError("its address or key is malformed", status=0) from None
    except httpx.HTTPError as error:
        raise EndpointError(str(error) or type(error).__name__) from None
    if response.is_success:
        return response.content
    wait = _seconds(response.headers.get("Retry-After", ""))
    asked = f", asking for a wait of {wait:.0f} s" if wait else ""
    raise EndpointError(f"HTTP {response.status_code}{asked}", response.status_code, wait)


def _seconds(retry_after: str) -> float:
    date = parsedate_tz(retry_after)
    return max(0, mktime_tz(date) - time.time() if date else as_number(retry_after) or 0)


def _is_worth_retrying(state: tenacity.RetryCallState) -> bool:
    """No answer at all most often means a wrong address, and a very long wait a spent quota."""
    error = _failure(state)
    if not isinstance(error, EndpointError) or error.retry_after > _LONGEST_WAIT:
        return False
    if error.status is None:
        return state.attempt_number < _CONNECTION_ATTEMPTS
    return error.status in (408, 429) or error.status >= 500


def _failure(state: tenacity.RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None


def _announce(state: tenacity.RetryCallState) -> None:
    logging.getLogger("agent_reach").warning(
        "The endpoint failed (%s). Trying again in %.1f s.", _failure(state), state.upcoming_sleep
    )
