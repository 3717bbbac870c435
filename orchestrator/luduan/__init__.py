"""Luduan: forensic triage that answers from located evidence, or says PARTIAL."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from luduan.api import ask, hunt, triage
    from luduan.errors import LuduanError, UsageError

__all__ = ["LuduanError", "UsageError", "ask", "hunt", "triage"]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `luduan --help` loads none of it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("luduan.errors" if name.endswith("Error") else "luduan.api"), name)
