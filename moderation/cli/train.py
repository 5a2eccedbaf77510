"""`moderation train`."""

from pathlib import Path
from typing import Annotated

import typer

from moderation.extras import needing

DEBIAN_FONT = Path("/usr/share/fonts/opentype/noto/NotoSansCJK-Regular.ttc")


def train(
    files: Annotated[list[Path], typer.Argument(help="Labelled JSON Lines files, or folders.")],
    out: Annotated[Path, typer.Option(help="The folder for the new bundle.")],
    tables: Annotated[Path, typer.Option(help="The folder of character tables.")],
    work: Annotated[
        Path | None, typer.Option(help="The folder for checkpoints; OUT.work by default.")
    ] = None,
    recipe: Annotated[Path | None, typer.Option(help="A changed copy of recipe.toml.")] = None,
    font: Annotated[Path, typer.Option(help="A font with Chinese characters.")] = DEBIAN_FONT,
) -> None:
    """Train a model bundle from nothing. Run it again to resume."""
    with needing("train"):
        from moderation.lab.training.pipeline import Training
    from moderation.lab.training.recipe import SHIPPED_RECIPE, read_recipe
    from moderation.lab.training.tables import Tables

    version = Training(
        files=[
            f
            for path in files
            for f in (sorted(path.glob("*.jsonl*")) if path.is_dir() else [path])
        ],
        tables=Tables(tables),
        font=font,
        recipe=read_recipe(recipe or SHIPPED_RECIPE),
        work=work or Path(f"{out.resolve()}.work"),
        out=out,
    ).run()
    typer.echo(f"Wrote bundle {version}. To use it, set MODERATION_MODEL={out.resolve()}")
