"""`moderation check`."""

import os
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from itertools import chain, islice, tee
from pathlib import Path
from typing import Annotated

import typer

from moderation.cli.file_options import Encoding, Format, TextColumn
from moderation.domain.attachments import Attachment
from moderation.domain.errors import InputError
from moderation.domain.pictures import MAX_PICTURE_BYTES
from moderation.domain.posts import Submission, storable
from moderation.domain.verdicts import Verdict
from moderation.files.records import Layout, Record
from moderation.files.summary import Summary


def check(
    texts: Annotated[list[str] | None, typer.Argument(help="The texts to judge.")] = None,
    file: Annotated[
        Path | None,
        typer.Option(
            help="JSON, CSV, TSV, xlsx, one text a line, or an export of Telegram, Discord or "
            "Slack; - is standard input."
        ),
    ] = None,
    images: Annotated[
        list[Path] | None,
        typer.Option(
            "--image",
            help="A PNG, JPEG, WebP or GIF picture, whose text and QR codes are judged. Repeat it "
            "for more pictures. One text beside it is taken for its caption.",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON line a verdict.")] = False,
    out: Annotated[
        Path | None,
        typer.Option(help="Write the verdicts beside the input's columns: .csv or .jsonl."),
    ] = None,
    community: Annotated[str, typer.Option(help="Apply this community's rules.")] = "",
    channel: Annotated[str, typer.Option(help="And those of this channel in it.")] = "",
    author: Annotated[str | None, typer.Option(help="Their author, who may be exempt.")] = None,
    text_column: TextColumn = Layout.text_column,
    encoding: Encoding = Layout.encoding,
    format: Format = None,
) -> None:
    """Judge texts or pictures, with no service or broker."""
    from moderation.cli.display import show_json, show_summary, show_verdict
    from moderation.detect.moderator import Moderator
    from moderation.files.results import write_results
    from moderation.files.rows import read_posts

    if bool(texts or images) == bool(file):
        raise InputError("give either texts to judge or --file FILE, or pictures with --image FILE")
    if images:
        caption = _caption(texts or [""])
        look = partial(Moderator().check_pictures, community=community, channel=channel)
        seen = ((str(path), look([_bytes_of(path)], caption, author=author)) for path in images)
        _report_pictures(seen, as_json, out)
        return
    layout = Layout(text_column=text_column, encoding=encoding, format=format)
    posts = (
        read_posts(file, layout) if file else ((t, Record("", {"text": t})) for t in texts or ())
    )
    moderator, summary, first = Moderator(), Summary(), list(islice(posts, 1))

    def judge(rows: Iterable[tuple[str, Record]]) -> Iterable[Verdict]:
        if not any(record.from_chat for _, record in first):
            alone = (text for text, _ in rows)
            return moderator.stream(alone, community=community, channel=channel, author=author)
        from moderation.service.judge.rehearse import rehearse

        return rehearse(moderator, (_as_post(*row, community, channel, author) for row in rows))

    results = _judged(chain(first, posts), judge, summary)
    if out:
        write_results(out, ((record.values, verdict) for _, record, verdict in results))
    else:
        for text, record, verdict in results:
            message = record.values if record.from_chat else None
            (show_json if as_json else show_verdict)(text, verdict, message)
    if summary.actions or summary.unread:
        show_summary(summary, to_stderr=as_json)


def _as_post(
    text: str, record: Record, community: str, channel: str, author: str | None
) -> Submission:
    """A chat's message has an author and a time, so that the rules on behaviour apply."""
    said = record.values if record.from_chat else {}
    try:
        sent_at = datetime.fromisoformat(said["sent_at"]) if said else datetime.now(UTC)
        sent_at = sent_at.astimezone(UTC)
    except (ValueError, OverflowError):
        raise InputError(f"{record.place}: its time should be in ISO 8601") from None
    return Submission(
        text=storable(text),
        community=community,
        channel=channel or storable(said.get("channel", "")),
        author=storable(said.get("author", "")) or author,
        sent_at=sent_at,
        mentions=record.mentions,
        # Each has its own key, or an album would count as a flood of one text.
        attachments=(Attachment.not_fetched(record.place),) if record.has_attachment else None,
    )


def _caption(texts: list[str]) -> str:
    """A shell turns `--image *.png` into one picture and texts, which would leave files unread."""
    if len(texts) > 1 or os.path.isfile(texts[0]):  # noqa: PTH113 - `Path` refuses a long text
        raise InputError("put --image before each picture, and give one caption at most")
    return texts[0]


def _report_pictures(seen: Iterable[tuple[str, Verdict]], as_json: bool, out: Path | None) -> None:
    from moderation.cli.display import show_json, show_picture
    from moderation.files.results import write_results

    if out:
        write_results(out, ((_columns(name, verdict), verdict) for name, verdict in seen))
        return
    for name, verdict in seen:
        if as_json:
            show_json("", verdict, {"image": name})
        else:
            show_picture(name, verdict)


def _bytes_of(path: Path) -> bytes:
    """One byte past the limit is enough to refuse a file by."""
    with path.open("rb") as picture:
        return picture.read(MAX_PICTURE_BYTES + 1)


def _columns(name: str, verdict: Verdict) -> dict[str, str | None]:
    [picture] = verdict.pictures
    return {"image": name, "text": picture.text, "unread": picture.unread}


def _judged(
    posts: Iterable[tuple[str, Record]],
    judge: Callable[[Iterable[tuple[str, Record]]], Iterable[Verdict]],
    summary: Summary,
) -> Iterator[tuple[str, Record, Verdict]]:
    """A chat's message with no text is only counted: a picture is not clean for being unread."""
    sent, kept = tee(posts)
    for verdict, (text, record) in zip(judge(sent), kept, strict=True):
        if record.from_chat and not text:
            summary.unread += 1
            continue
        if record.from_chat:
            summary.add(record.values, verdict)
        yield text, record, verdict
