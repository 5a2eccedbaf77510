"""One adapter a platform. They see only `moderation.domain`."""
