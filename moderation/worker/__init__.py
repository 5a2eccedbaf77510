"""Who runs a `Judge`: Celery workers, or a thread of the web process."""
