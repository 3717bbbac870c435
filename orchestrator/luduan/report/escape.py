"""Keeps text from samples inert wherever it is shown."""


def visible(text: str) -> str:
    """Spell out whatever a terminal would obey or hide: controls, and marks that reorder text."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"
