"""Whose work this is and what it may do. It stays out of baggage, which every outgoing call carries."""

from collections.abc import Iterable
from typing import NamedTuple

Scope = str | Iterable[str]


class ScopeError(ValueError):
    """A handoff would grant more than its sender holds."""


class Authority(NamedTuple):
    workflow: str | None = None
    principal: str | None = None
    scope: tuple[str, ...] | None = None
    """None when nobody has declared one."""
    actors: tuple[str, ...] = ()
    """The agents that passed the work on, oldest first."""
    depth: int = 0


def names(scope: Scope | None) -> tuple[str, ...] | None:
    if scope is None:
        return None
    return tuple(scope.split() if isinstance(scope, str) else scope)


def beyond(wanted: tuple[str, ...], held: tuple[str, ...] | None) -> list[str]:
    """What `wanted` has that `held` does not cover. `read:*` covers `read:x`."""
    if held is None:
        return []
    prefixes = tuple(name[:-1] for name in held if name.endswith("*"))
    return [name for name in wanted if name not in held and not name.startswith(prefixes)]


def narrowed(held: tuple[str, ...] | None, wanted: tuple[str, ...] | None) -> tuple[str, ...] | None:
    """What both scopes allow."""
    if held is None or wanted is None:
        return held if wanted is None else wanted
    excess = {*beyond(wanted, held), *beyond(held, wanted)}
    return tuple(name for name in dict.fromkeys(wanted + held) if name not in excess)
