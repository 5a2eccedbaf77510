"""The HTTP API. A route's docstring appears on the OpenAPI page."""
