"""Tells an app's own classes from those of the libraries in `libraries.toml`."""

import re
import tomllib
from importlib.resources import files

_GROUPS = tomllib.loads(files(__package__).joinpath("libraries.toml").read_text("utf-8"))
_LIBRARIES = frozenset(
    name.replace(".", "/") for names in _GROUPS.values() for name in names.split()
)
_DOMAIN = re.compile(r"L((?:com|org|net|io|cn)/\w{3,})/")


class Ownership:
    """The manifest's package is the app's own even if it takes a library's name."""

    def __init__(self, package: str | None = None) -> None:
        self._own = package.replace(".", "/") if package else None
        self._seen: dict[str, str | None] = {}

    def library_of(self, descriptor: str) -> str | None:
        package = descriptor[1 : descriptor.rfind("/") + 1].rstrip("/")
        if package not in self._seen:
            parts = package.split("/", 8)
            prefixes = ["/".join(parts[:size]) for size in range(1, len(parts) + 1)]
            own = f"{package}/".startswith(f"{self._own}/") if self._own else False
            found = None if own else next((p for p in prefixes if p in _LIBRARIES), None)
            self._seen[package] = found and found.replace("/", ".")
        return self._seen[package]

    def vendor_of(self, descriptor: str) -> str | None:
        """The domain in a package name, such as `org.acme`, if it is not the manifest's."""
        found = _DOMAIN.match(descriptor)
        if not (found and self._own) or f"{self._own}/".startswith(f"{found[1]}/"):
            return None
        return found[1].replace("/", ".")

    def owns(self, descriptor: str) -> bool:
        return self.library_of(descriptor) is None
