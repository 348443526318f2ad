"""Logs as text or JSON, quiet when nothing happens."""

import json
import logging
import re
from datetime import UTC, datetime

from warren.kube.errors import KubeError

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        # Messages quote names that users chose, which must not forge a line or drive a terminal.
        message = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], record.message)
        return f"{_time(record)} {record.levelname} {record.name}: {message}"


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": _time(record),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def is_news(record: logging.LogRecord) -> bool:
    """Kopf prints a trace of the error that Warren ends its run with, which Warren reports in a line."""
    return not (record.name.startswith("kopf") and record.exc_info and isinstance(record.exc_info[1], KubeError))


def configure(level: str, style: str) -> None:
    handler = logging.StreamHandler()
    handler.addFilter(is_news)
    handler.setFormatter(JsonFormatter() if style == "json" else TextFormatter())
    threshold = logging.getLevelNamesMapping()[level.upper()]
    # `debug` is for Warren alone: its libraries would print requests, credentials and all.
    logging.basicConfig(level=max(threshold, logging.WARNING), handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("warren").setLevel(threshold)
    logging.getLogger("pika").setLevel(logging.CRITICAL)
    # Kopf warns that it cannot take signals outside the main thread, which is why it runs there.
    logging.getLogger("kopf").setLevel(logging.ERROR)
