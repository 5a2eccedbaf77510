"""The home of platform adapters, which may import only `moderation.domain`.

None ships yet: platforms call the HTTP API. The package is installed as `moderation.integrations`.
"""
