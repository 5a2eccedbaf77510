"""The options of every command that reads a file of posts."""

from typing import Annotated

import typer

_PANEL = "Reading files"
TextColumn = Annotated[str, typer.Option(help="The column with the posts.", rich_help_panel=_PANEL)]
LabelColumn = Annotated[
    str,
    typer.Option(help="The column that says whether a post is harmful.", rich_help_panel=_PANEL),
]
Encoding = Annotated[str, typer.Option(help="Such as gb18030 or utf-16.", rich_help_panel=_PANEL)]
Format = Annotated[
    str | None,
    typer.Option(
        help="json, jsonl, csv, tsv, xlsx, zip or txt, if the name does not tell.",
        rich_help_panel=_PANEL,
    ),
]
