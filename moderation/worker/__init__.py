"""Who runs `judge_batch`: Celery workers, or a thread of the web process."""
