"""A client for the HTTP API. It loads no model."""

from moderation.client.calls import Receipt
from moderation.client.clients import AsyncClient, Client, ServiceError

__all__ = ["AsyncClient", "Client", "Receipt", "ServiceError"]
