"""Logs go to standard error, as lines of text or of JSON."""

import logging


def set_up_logging(log_format: str) -> None:
    from pythonjsonlogger.core import RESERVED_ATTRS
    from pythonjsonlogger.json import JsonFormatter

    handler = logging.StreamHandler()
    as_json = JsonFormatter(
        ["levelname", "name", "process", "message"],
        rename_fields={"levelname": "level", "name": "logger"},
        # Uvicorn adds its message again in colour, and Celery a failed task's whole state.
        reserved_attrs=[*RESERVED_ATTRS, "color_message", "data"],
        timestamp="time",
    )
    as_text = logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s")
    handler.setFormatter(as_json if log_format == "json" else as_text)
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    for name in ("moderation", "uvicorn"):
        logging.getLogger(name).setLevel(logging.INFO)
