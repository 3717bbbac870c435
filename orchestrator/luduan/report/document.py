"""One HTML document with its style and script inline, under a policy that admits only those."""

import base64
import hashlib
import html
from collections.abc import Iterable, Iterator
from pathlib import Path

from luduan.report.escape import visible

ASSETS = Path(__file__).with_name("assets")
REPORT_ASSETS = tuple(
    ASSETS / name
    for name in (
        "base.css",
        "report.css",
        "text.js",
        "parts.js",
        "blocks.js",
        "sections.js",
        "file.js",
        "table.js",
        "bulk.js",
        "chart.js",
        "questions.js",
        "record.js",
        "report.js",
    )
)

# Trusted Types makes the browser refuse `innerHTML` and its kin, should a script ever use them.
_POLICY = (
    "default-src 'none'; style-src {style}; script-src {script}; img-src data:; {more}"
    "base-uri 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>{style}</style></head>
<body><div id="page"></div>
<noscript>This page needs JavaScript. `luduan report RUN` gives a run as text.</noscript>
<script>{script}</script>
"""


class Document:
    def __init__(self, assets: Iterable[Path], *, served: bool = False) -> None:
        """The scripts share one scope. Only a `served` page may make requests, to its origin."""
        texts = [(path.suffix, path.read_text(encoding="utf-8")) for path in assets]
        self._style = "".join(text for suffix, text in texts if suffix == ".css")
        self._script = '"use strict";\n' + "".join(t for suffix, t in texts if suffix == ".js")
        more = "connect-src 'self'; form-action 'self'; " if served else "form-action 'none'; "
        self.policy = _POLICY.format(
            style=_source(self._style), script=_source(self._script), more=more
        )

    def around(self, title: str, blocks: Iterable[bytes] = ()) -> Iterator[bytes]:
        """The script comes first, so a page is usable while its later blocks are still loading."""
        yield _HEAD.format(
            policy=self.policy,
            title=html.escape(visible(title)),
            style=self._style,
            script=self._script,
        ).encode()
        yield from blocks
        yield b"</body></html>\n"


def _source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
