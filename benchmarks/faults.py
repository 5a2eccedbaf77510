"""The fault suite on 100,000 posts, with default settings: python -m benchmarks.faults [NAME...]"""

import sys

from tests.support import faults, servers

POSTS = 100_000
SET_UPS = {
    "embedded": (None, faults.EMBEDDED),
    "redis": (servers.redis, faults.WITH_CELERY),
    "rabbitmq": (servers.rabbitmq, faults.WITH_CELERY),
}


def main(names: list[str]) -> None:
    for name in names or SET_UPS:
        for fault, seconds in faults.survive(*SET_UPS[name], POSTS).items():
            print(f"{name:<10}{fault:<24}held posts settled after {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
