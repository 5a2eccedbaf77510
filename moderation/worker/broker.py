"""The broker only wakes workers. Its messages are empty, and losing one loses no post."""

import logging
import os
import ssl
from urllib.parse import urlsplit

from celery import Celery
from kombu.entity import Exchange, Queue

from moderation.domain.errors import ConfigError
from moderation.settings import Settings

JUDGE, READ = "moderation.judge", "moderation.read"
WAKE_UPS = "moderation"
_QUEUE = Queue(WAKE_UPS, Exchange(WAKE_UPS), WAKE_UPS)
_MOST_WAITING = 16
_TIMEOUT_SECONDS = 5

logger = logging.getLogger(__name__)


def celery_app(settings: Settings) -> Celery:
    if settings.broker_url is None:
        raise ConfigError(
            "a worker needs a broker: set MODERATION_BROKER_URL to a redis:// or amqp:// address. "
            "Without one, `moderation serve` judges posts itself"
        )
    url = settings.broker_url.get_secret_value()
    rabbitmq = {"confirm_publish": True, "write_timeout": _TIMEOUT_SECONDS}
    # An emulated acknowledgement that meets a stopped Redis holds its prefetch slot for ever, and
    # the worker then takes no more tasks. A wake-up needs no redelivery.
    redis = {
        "ack_emulation": False,
        "socket_timeout": _TIMEOUT_SECONDS,
        "socket_connect_timeout": _TIMEOUT_SECONDS,
    }
    # Another program's variables would win over what is given here.
    for name in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"):
        os.environ.pop(f"CELERY_{name}", None)
    app = Celery("moderation", broker=url, set_as_current=False)
    app.conf.update(
        broker_transport_options=rabbitmq if url.startswith("amqp") else redis,
        broker_use_ssl=_verified_tls(url),
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        task_queues=[_QUEUE],
        task_default_queue=_QUEUE.name,
        task_ignore_result=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        # A child loads the model before it reports in, and by default has only 4 s.
        worker_proc_alive_timeout=120,
    )
    return app


def _verified_tls(url: str) -> dict[str, object] | None:
    """Left to itself, kombu encrypts without checking whose certificate it is."""
    address = urlsplit(url)
    options: dict[str, dict[str, object]] = {
        "rediss": {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True},
        "amqps": {"cert_reqs": ssl.CERT_REQUIRED, "server_hostname": address.hostname},
    }
    return options.get(address.scheme)


def wake(app: Celery, task: str = JUDGE) -> bool:
    """Whether the broker was reached. With no worker running, the queue stays short."""
    try:
        with app.producer_or_acquire() as producer:
            try:
                producer.connection.ensure_connection(max_retries=0)
                waiting = _QUEUE(producer.channel).queue_declare().message_count
                if waiting < _MOST_WAITING:
                    app.send_task(
                        task, producer=producer, retry=False, confirm_timeout=_TIMEOUT_SECONDS
                    )
            except Exception:
                # The pool would otherwise hand out this broken connection again.
                producer.connection.collect()
                raise
    except Exception as error:
        logger.warning("cannot reach the broker (%s); posts wait in the database", error)
        return False
    return True
