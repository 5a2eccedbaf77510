"""`moderation train`."""

from pathlib import Path
from typing import Annotated

import typer

from moderation.cli.files import Encoding, Format, LabelColumn, TextColumn
from moderation.extras import needing
from moderation.lab.records import SUFFIXES, Layout, suffix_of

DEBIAN_FONT = Path("/usr/share/fonts/opentype/noto/NotoSansCJK-Regular.ttc")


def train(
    files: Annotated[list[Path], typer.Argument(help="Labelled files, or folders.")],
    out: Annotated[Path, typer.Option(help="The folder for the new bundle.")],
    tables: Annotated[Path, typer.Option(help="The folder of character tables.")],
    work: Annotated[
        Path | None, typer.Option(help="The folder for checkpoints; OUT.work by default.")
    ] = None,
    recipe: Annotated[Path | None, typer.Option(help="A changed copy of recipe.toml.")] = None,
    font: Annotated[Path, typer.Option(help="A font with Chinese characters.")] = DEBIAN_FONT,
    text_column: TextColumn = Layout.text_column,
    label_column: LabelColumn = Layout.label_column,
    encoding: Encoding = Layout.encoding,
    format: Format = None,
) -> None:
    """Train a model bundle from nothing. Run it again to resume."""
    with needing("train"):
        from moderation.lab.training.pipeline import Training
    from moderation.lab.training.recipe import SHIPPED_RECIPE, read_recipe
    from moderation.lab.training.tables import Tables

    version = Training(
        files=[file for path in files for file in _files_at(path)],
        layout=Layout(
            text_column=text_column, label_column=label_column, encoding=encoding, format=format
        ),
        tables=Tables(tables),
        font=font,
        recipe=read_recipe(recipe or SHIPPED_RECIPE),
        work=work or Path(f"{out.resolve()}.work"),
        out=out,
    ).run()
    typer.echo(f"Wrote bundle {version}. To use it, set MODERATION_MODEL={out.resolve()}")


def _files_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(file for file in path.iterdir() if suffix_of(file) in SUFFIXES)
