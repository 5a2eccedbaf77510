"""`moderation backtest`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from moderation.cli.service.database import chosen_communities, opened_database
from moderation.domain.policy import BACKTEST_DAYS, MOST_DAYS

if TYPE_CHECKING:
    from moderation.service.policy.backtest import Backtest


def backtest(
    file: Annotated[Path, typer.Argument(help="The candidate: a changed moderation.toml.")],
    days: Annotated[
        int, typer.Option(min=1, max=MOST_DAYS, help="How far back to look.")
    ] = BACKTEST_DAYS,
    community: Annotated[
        list[str] | None, typer.Option(help="Only this community; repeat it for several.")
    ] = None,
    false_flags: Annotated[
        float | None,
        typer.Option(
            min=0, max=1, help="Suggest thresholds that flag this share of harmless posts."
        ),
    ] = None,
    reviews_a_day: Annotated[
        float | None, typer.Option(min=0, help="Suggest thresholds for this many reviews a day.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Show what a candidate policy would have done to the stored posts. It changes nothing."""
    from pydantic import TypeAdapter

    from moderation.detect.moderator import Moderator
    from moderation.service.models.live import LiveModels
    from moderation.service.policy import backtest as service
    from moderation.service.policy.live import policy_in_force
    from moderation.service.policy.suggest import Goal
    from moderation.settings import load_settings, read_settings

    candidate, settings = read_settings(file).policy, load_settings()
    with opened_database() as database:
        result = service.backtest(
            database,
            LiveModels(Moderator(settings), database).in_force(
                policy_in_force(database, settings.policy)
            ),
            candidate,
            communities=chosen_communities(database, community),
            days=days,
            goal=Goal(false_flags, reviews_a_day),
        )
    typer.echo(TypeAdapter(service.Backtest).dump_json(result) if as_json else _report(result))


def _report(result: "Backtest") -> str:
    both = (result.stored, result.candidate)
    rows: dict[str, list[float]] = {
        **{action: [effect.actions[action] for effect in both] for action in both[0].actions},
        "cases, samples included": [effect.cases for effect in both],
        "reviews a day": [effect.reviews_a_day for effect in both],
        f"caught, of {result.removed:,} removed": [effect.removed_caught for effect in both],
        f"flagged, of {result.approved:,} approved": [effect.approved_flagged for effect in both],
        f"blocked, of {result.approved:,} approved": [effect.approved_blocked for effect in both],
    }
    lines = [
        f"Policy {result.policy_version} on {result.posts:,} posts over {result.days:g} days\n",
        f"{'':<32}{'as it was':>12}{'candidate':>12}",
        *(f"{name:<32}{was:>12,}{tried:>12,}" for name, (was, tried) in rows.items()),
        "",
        *(f"{change}: {count:,}" for change, count in result.changes.items()),
    ]
    if not result.changes:
        lines.append("No verdict would change.")
    if result.margin:
        lines.append(
            "The candidate's counts are estimated from a sample, and each may be off by "
            f"{result.margin:,} (95%). Fewer --days give exact ones."
        )
    if result.posts and result.days < 1:
        lines.append(
            "The posts span less than a day, so reviews a day assume that this pace holds."
        )
    if found := result.suggestion:
        how = "Suggested" if found.reached else "The goal is out of reach; the nearest"
        off = f" (± {found.margin:,})" if found.margin else ""
        lines += [
            f"\n# {how}: about {found.false_flags:.1%} of harmless posts flagged, "
            f"{found.reviews_a_day:,}{off} reviews a day",
            "# Put this in place of the [policy.thresholds] table, or add it if there is none.",
            found.as_toml(),
        ]
    return "\n".join(lines)
