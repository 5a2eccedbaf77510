"""What a moderator does in the console, followed to the platform."""

from datetime import UTC, datetime

import pytest

from moderation.domain.policy import Policy
from moderation.settings import ReviewSettings
from moderation.store import schema
from tests.integrations.conftest import on
from tests.support.console import ticked, visiting, words
from tests.support.platforms import BAD, FINE
from tests.support.platforms.acts import verdict
from tests.support.servers import eventually
from tests.support.stand_in import deliveries, revisions

# The SDKs use what Python has deprecated.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@on("telegram", "qq")
def test_a_removal_an_undo_and_a_lifted_mute(platform, database, moderator):
    patient = platform.settings().model_copy(update={"review": ReviewSettings(undo_seconds=3600)})

    def let_the_undo_delay_pass():
        with database.writing() as db:
            db.execute(schema.deliveries.update().values(due_at=datetime.now(UTC)))

    with visiting(patient, database, moderator.under(Policy(denied_phrases=[BAD]))) as visitor:
        visitor.join(database, "mo")
        platform.send(visitor.client, platform.event(1, FINE))
        eventually(lambda: verdict(database, 0))
        post = revisions(database)[0].id
        visitor.decide(post, "remove")
        visitor.post(f"/cases/{post}", act="undo")
        let_the_undo_delay_pass()
        deliveries(database, "remove", "dropped")
        assert not [call for call in platform.server.calls if call.path.endswith(platform.remove)]

        visitor.decide(post, "remove")
        let_the_undo_delay_pass()
        platform.server.received(platform.remove)

        for number in (2, 3):
            platform.send(visitor.client, platform.event(number, BAD))
            deliveries(database, "remove", "done", number)
        eventually(lambda: platform.until)
        case = visitor.post("/next").headers["Location"].removeprefix("/console")
        page = visitor.get(case)
        assert "muted its author automatically" in words(page)
        visitor.post(case, act="approve", posts=ticked(page))
        eventually(lambda: platform.until is None)

        visitor.post(case, act="undo")
        let_the_undo_delay_pass()
        eventually(lambda: platform.until)
