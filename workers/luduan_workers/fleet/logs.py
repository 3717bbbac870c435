"""Structured logs: one JSON object a line on standard error, with all but ASCII escaped."""

import json
import logging
from datetime import UTC, datetime

_LOGGER = logging.getLogger("luduan")
_LOGGER.addHandler(logging.NullHandler())


def log(level: int, event: str, **fields: object) -> None:
    if _LOGGER.isEnabledFor(level):
        _LOGGER.log(level, event, extra={"fields": fields})


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower(), "event": record.msg}
        return json.dumps(line | vars(record).get("fields", {}), default=str)


def log_to_stderr(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Json())
    _LOGGER.handlers, _LOGGER.propagate = [handler], False
    _LOGGER.setLevel(level.upper())
