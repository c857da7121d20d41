"""Embeddings from an OpenAI-compatible endpoint."""

from __future__ import annotations

import http.client
import json
import os
import time
import urllib.error
import urllib.request
from collections.abc import Sequence
from typing import Any

import numpy as np

from agent_reach.errors import EmbedderError
from agent_reach.reducer.lexical import Vectors

_OPENAI = "https://api.openai.com/v1"
_PAUSES = (0.5, 2.0)
_REMEDY = "Check OPENAI_BASE_URL, OPENAI_API_KEY and the model's name, or pass --embed-model lexical."


def base_url() -> str:
    return (os.environ.get("OPENAI_BASE_URL") or _OPENAI).rstrip("/")


class EndpointModel:
    def __init__(self, model: str) -> None:
        self._model = model
        self._key = os.environ.get("OPENAI_API_KEY", "").strip()
        if not self._key and base_url() == _OPENAI:
            raise EmbedderError(f"{model} needs OPENAI_API_KEY, or OPENAI_BASE_URL for a server of your own.")

    def __call__(self, texts: Sequence[str]) -> Vectors:
        answer = self._post(json.dumps({"model": self._model, "input": list(texts)}).encode())
        try:
            rows = sorted(json.loads(answer)["data"], key=lambda row: row.get("index", 0))
            return np.array([row["embedding"] for row in rows], np.float32)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise EmbedderError(f"The embedding endpoint did not answer with embeddings. {_REMEDY}") from None

    def _post(self, body: bytes) -> Any:
        request = urllib.request.Request(
            f"{base_url()}/embeddings", body, {"Content-Type": "application/json"}
        )
        if self._key:
            request.add_unredirected_header("Authorization", f"Bearer {self._key}")
        for pause in (*_PAUSES, None):
            try:
                with urllib.request.urlopen(request, timeout=60) as response:
                    return response.read()
            except urllib.error.HTTPError as error:
                cause, passing = f"HTTP {error.code}", error.code == 429 or error.code >= 500
            except (OSError, http.client.HTTPException) as error:
                cause, passing = str(getattr(error, "reason", error)), True
            if pause is None or not passing:
                break
            time.sleep(pause)
        raise EmbedderError(f"The embedding endpoint failed: {cause}. {_REMEDY}")
