"""Replaces methods of other libraries in a way that can be repeated and undone."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

Around = Callable[..., Any]
"""Called with the original function, and then its arguments."""

_undoing: dict[str, list[Callable[[], object]]] = {}


def is_patched(name: str) -> bool:
    return name in _undoing


def on_undo(name: str, step: Callable[[], object]) -> None:
    _undoing.setdefault(name, []).append(step)


def undo(name: str) -> None:
    for step in reversed(_undoing.pop(name, [])):
        step()


def wrap(name: str, owner: type, method: str, around: Around, *, is_async: bool = False) -> None:
    """Where someone has since wrapped our wrapper, undoing leaves it in place but switched off."""
    original, inherited, active = getattr(owner, method), method not in vars(owner), True

    def plain(*args: Any, **kwargs: Any) -> Any:
        return around(original, *args, **kwargs) if active else original(*args, **kwargs)

    async def awaiting(*args: Any, **kwargs: Any) -> Any:
        return await plain(*args, **kwargs)

    def restore() -> None:
        nonlocal active
        active = False
        if vars(owner).get(method) is wrapper:
            delattr(owner, method) if inherited else setattr(owner, method, original)

    wrapper = functools.wraps(original)(awaiting if is_async else plain)
    setattr(owner, method, wrapper)
    on_undo(name, restore)
