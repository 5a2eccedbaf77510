"""The console's two languages. Templates are written in English, and `zh.toml` translates them."""

import tomllib
from importlib.resources import files


class Wording:
    def __init__(self, language: str) -> None:
        self.chinese = tomllib.loads(files(__package__).joinpath("zh.toml").read_text("utf-8"))
        self._table: dict[str, str] = self.chinese if language == "zh" else {}

    def say(self, english: str, **values: object) -> str:
        """A message that names a setting or a limit has no translation, and stays in English."""
        said = self._table.get(english, english)
        return said.format(**values) if values else said
