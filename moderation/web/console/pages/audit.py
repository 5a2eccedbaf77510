"""The audit log, as a page and as CSV."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from moderation.domain.bodies import Name
from moderation.domain.review.audit import AuditFilters, Entry, Event
from moderation.service.review.listings import PAGE, audit_page, whole_audit
from moderation.text.cells import escape_formula
from moderation.web.console.addresses import link
from moderation.web.console.communities import Communities
from moderation.web.console.forms import Fields, RowId
from moderation.web.console.render import HEADERS, Render
from moderation.web.console.visitors import User
from moderation.web.context import Service

router = APIRouter()
_COLUMNS = ("number", "at", "actor", "event", "community", "post_id", "detail", "case")


class AuditForm(Fields, frozen=True):
    actor: Name | None = None
    event: Event | None = None
    community: Name | None = None
    post_id: Name | None = None
    before: RowId | None = None

    def query(self) -> dict[str, Any]:
        given = self.model_dump(exclude={"before"})
        return given | {name: given[name].strip() for name in ("actor", "post_id") if given[name]}


_Form = Annotated[AuditForm, Query()]


@router.get("/audit")
def audit(
    form: _Form, user: User, communities: Communities, service: Service, render: Render
) -> Response:
    communities.check(form.community)
    entries = audit_page(service.database, user, form.before, AuditFilters(**form.query()))
    older = min(entries) if len(entries) == PAGE else None
    return render("audit", entries=entries, older=older, query=form.query())


@router.get("/audit.csv")
def export(form: _Form, user: User, communities: Communities, service: Service) -> Response:
    communities.check(form.community)
    pages = whole_audit(service.database, user, AuditFilters(**form.query()))
    headers = HEADERS | {"Content-Disposition": 'attachment; filename="audit.csv"'}
    return StreamingResponse(_csv(pages, service.settings.address("")), 200, headers, "text/csv")


def _csv(pages: Iterable[Mapping[int, Entry]], address: str) -> Iterator[str]:
    # Without the byte order mark Excel garbles Chinese.
    yield f"\ufeff{','.join(_COLUMNS)}\r\n"
    for page in pages:
        lines = io.StringIO()
        csv.writer(lines).writerows(_row(number, entry, address) for number, entry in page.items())
        yield lines.getvalue()


def _row(number: int, entry: Entry, address: str) -> list[object]:
    facts = (", ".join(v) if isinstance(v, list) else str(v) for v in entry.facts.values())
    detail = ": ".join(filter(None, (entry.detail, *facts, entry.note)))
    written = (entry.actor, entry.event, entry.community, entry.post_id, detail)
    case = entry.revision_id and address + link(f"/cases/{entry.revision_id}")
    return [number, entry.at.isoformat(), *map(escape_formula, written), case]
