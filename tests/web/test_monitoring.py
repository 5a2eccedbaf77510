from contextlib import closing

from prometheus_client.parser import text_string_to_metric_families

from moderation.settings import Settings
from moderation.store import schema
from moderation.store.database import Database
from tests.support import servers
from tests.support.acts import bearer, drain, send
from tests.support.samples import HARMLESS, INSULT
from tests.support.stand_in import serving


def test_metrics_tell_of_the_communities_that_a_key_may_see(database, lenient):
    send(database, INSULT, HARMLESS, HARMLESS, community="ours")
    send(database, INSULT, community="theirs")
    drain(database, lenient)
    send(database, HARMLESS, HARMLESS, community="ours")
    with database.writing() as db:
        due = db.execute(schema.revisions.select()).first().received_at
        failed = {"connection": "c", "task": "remove", "status": "failed", "due_at": due}
        row = {"revision_id": 1, "round": 1, "attempts": 1, **failed}
        db.execute(schema.deliveries.insert(), row)
    no_worker = Settings(broker_url=f"redis://127.0.0.1:{servers.free_port()}")
    with serving(no_worker, database, lenient) as client:

        def scrape(*communities):
            text = client.get("/metrics", headers=bearer(database, "platform", *communities)).text
            return {
                " ".join([each.name.removeprefix("moderation_"), *each.labels.values()]): each.value
                for family in text_string_to_metric_families(text)
                for each in family.samples
            }

        whole, theirs = scrape(), scrape("theirs")
    names = ["waiting_posts", "open_cases", "failed_deliveries"]
    names += [f"verdicts_total {action}" for action in ("allow", "review", "block")]
    assert [whole[name] for name in names] == [2, 2, 1, 2, 2, 0]
    assert [theirs[name] for name in names] == [0, 1, 0, 0, 1, 0]
    assert whole["oldest_waiting_seconds"] > theirs["oldest_waiting_seconds"] == 0
    assert 0 < whole["time_to_verdict_seconds 0.5"] <= whole["time_to_verdict_seconds 0.99"]


def test_without_its_database_it_is_alive_and_not_ready(lenient):
    with servers.restartable_postgresql() as server:
        settings = Settings(database_url=servers.new_database(server.running))
        with closing(Database(settings)) as database, serving(settings, database, lenient) as api:
            server.close()
            assert (api.get("/healthz").status_code, api.get("/readyz").status_code) == (200, 503)
            server.start()
            assert api.get("/readyz").json() == {"status": "ready"}
