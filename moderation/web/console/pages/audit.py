"""The audit log, as a page and as CSV."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from moderation.domain.review.audit import Entry
from moderation.service.review.listings import PAGE, audit_page, whole_audit
from moderation.text.cells import escape_formula
from moderation.web.console.forms import RowId
from moderation.web.console.render import HEADERS, Render
from moderation.web.console.visitors import User
from moderation.web.context import Service

router = APIRouter()
_COLUMNS = ("actor", "event", "community", "post_id", "detail")


@router.get("/audit")
def audit(user: User, service: Service, render: Render, before: RowId | None = None) -> Response:
    entries = audit_page(service.database, user, before)
    return render("audit", entries=entries, older=min(entries) if len(entries) == PAGE else None)


@router.get("/audit.csv")
def export(user: User, service: Service) -> Response:
    headers = HEADERS | {"Content-Disposition": 'attachment; filename="audit.csv"'}
    return StreamingResponse(_csv(whole_audit(service.database, user)), 200, headers, "text/csv")


def _csv(pages: Iterable[Mapping[int, Entry]]) -> Iterator[str]:
    # Without the byte order mark Excel garbles Chinese.
    yield f"\ufeffnumber,at,{','.join(_COLUMNS)}\r\n"
    for page in pages:
        lines = io.StringIO()
        csv.writer(lines).writerows(
            [
                number,
                entry.at.isoformat(),
                *(escape_formula(getattr(entry, name)) for name in _COLUMNS),
            ]
            for number, entry in page.items()
        )
        yield lines.getvalue()
