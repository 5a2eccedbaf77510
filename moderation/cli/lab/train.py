"""`moderation train`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from moderation.cli.file_options import Encoding, Format, LabelColumn, TextColumn
from moderation.cli.lab.adapt import adapt_and_report
from moderation.cli.service.export import Communities, stored_rows
from moderation.domain.errors import InputError
from moderation.extras import needing
from moderation.files.records import SUFFIXES, Layout, suffix_of

if TYPE_CHECKING:
    from moderation.files.rows import Row

DEBIAN_FONT = Path("/usr/share/fonts/opentype/noto/NotoSansCJK-Regular.ttc")


def _networks(help: str, *names: str) -> Any:
    return typer.Option(
        *names, help=help, rich_help_panel="Training the networks, which can be resumed"
    )


def train(
    out: Annotated[Path, typer.Option(help="The folder for the new bundle.")],
    files: Annotated[list[Path] | None, typer.Argument(help="Labelled files, or folders.")] = None,
    from_reviews: Annotated[
        bool, typer.Option("--from-reviews", help="Learn from the moderators' stored decisions.")
    ] = False,
    community: Communities = None,
    parent: Annotated[
        Path | None,
        _networks("The bundle whose networks go on learning, or `shipped`.", "--from"),
    ] = None,
    teacher: Annotated[
        list[Path] | None, _networks("A further bundle to learn from, or `shipped`. Repeatable.")
    ] = None,
    tables: Annotated[
        Path | None, _networks("The folder of character tables. Without --from, start afresh.")
    ] = None,
    work: Annotated[
        Path | None, _networks("The folder for checkpoints; OUT.work by default.")
    ] = None,
    recipe: Annotated[Path | None, _networks("A changed copy of recipe.toml.")] = None,
    font: Annotated[Path, _networks("A font with Chinese characters.")] = DEBIAN_FONT,
    text_column: TextColumn = Layout.text_column,
    label_column: LabelColumn = Layout.label_column,
    encoding: Encoding = Layout.encoding,
    format: Format = None,
) -> None:
    """Adapt the model to your labelled posts, and report old against new."""
    paths = [file for path in files or () for file in _files_at(path)]
    layout = Layout(
        text_column=text_column, label_column=label_column, encoding=encoding, format=format
    )
    if not (files or from_reviews):
        raise InputError("give labelled files, or --from-reviews")
    if community and not from_reviews:
        raise InputError("--community chooses among stored decisions: add --from-reviews")
    if not (tables or parent):
        if work or recipe or teacher or font != DEBIAN_FONT:
            raise InputError(
                "--work, --recipe, --teacher and --font train the networks: add --from or --tables"
            )
        adapt_and_report(_rows(paths, layout, from_reviews, community), out, from_reviews)
        return
    if from_reviews:
        raise InputError("training the networks reads files: write one with `moderation export`")

    with needing("train"):
        from moderation.lab.training.pipeline import Training
    from moderation.detect.bundle.folder import Bundle
    from moderation.lab.training.data.tables import Tables
    from moderation.lab.training.recipe import SHIPPED_RECIPE, read_recipe

    def opened(folder: Path) -> Bundle:
        return Bundle(None if folder == Path("shipped") else folder)

    bundle = opened(parent) if parent else None
    version = Training(
        files=paths,
        layout=layout,
        parent=bundle,
        teachers=list(map(opened, teacher or ())),
        tables=Tables(tables) if tables else None,
        font=font,
        recipe=read_recipe(recipe or SHIPPED_RECIPE, bundle.manifest if bundle else None),
        work=work or Path(f"{out.resolve()}.work"),
        out=out,
    ).run()
    typer.echo(f"Wrote bundle {version}. To use it, set MODERATION_MODEL={out.resolve()}")


def _rows(
    paths: list[Path], layout: Layout, from_reviews: bool, communities: list[str] | None
) -> Iterator["Row"]:
    from moderation.files.rows import read_rows

    for path in paths:
        yield from read_rows(path, layout)
    if from_reviews:
        yield from stored_rows(communities)


def _files_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(file for file in path.iterdir() if suffix_of(file) in SUFFIXES)
