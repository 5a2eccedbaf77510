"""From moderators' decisions to a promoted model, and back."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from moderation import Category, Moderator
from moderation.detect.bundle.folder import SHIPPED_BUNDLE, Bundle
from moderation.detect.bundle.names import CLASSIFIER, MANIFEST
from moderation.domain.errors import BundleError, ConflictError
from moderation.domain.policy import Policy
from moderation.files.rows import read_rows
from moderation.service.judge.batch import Judge
from moderation.service.models.live import ActiveModels, LiveModels
from moderation.service.models.rollout import Rollout, status
from moderation.service.review import listings
from moderation.settings import Settings
from moderation.store import schema
from moderation.web.app import create_app
from tests.support import servers, slang
from tests.support.acts import (
    ANYWHERE,
    count,
    decide,
    drain,
    read,
    reviewer,
    revision_id,
    send,
    sign_in_as_admin,
)
from tests.support.samples import HARMLESS, INSULT
from tests.support.servers import MODERATION, judged, process

ON_SQLITE = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)


def variant(name, replaced=None, **fields):
    """The shipped bundle's fast networks under another version."""
    folder, manifest = Path(name), Bundle().manifest.model_dump(mode="json") | fields
    folder.mkdir()
    contents = {file: (SHIPPED_BUNDLE / file).read_bytes() for file in manifest["files"]}
    contents = {file: each for file, each in contents.items() if "second-opinion" not in file}
    contents |= {name: name.encode()} | (replaced or {})
    for file, content in contents.items():
        (folder / file).write_bytes(content)
    manifest["files"] = {file: hashlib.sha256(each).hexdigest() for file, each in contents.items()}
    (folder / MANIFEST).write_text(json.dumps(manifest))
    return folder


@pytest.mark.parametrize("settings", ["postgresql"], indirect=True)
def test_decisions_training_shadow_promotion_and_rollback(
    settings, database, moderator, run, monkeypatch
):
    review, rows = reviewer(database, "mo"), slang.rows()
    ids = send(database, *(row.text for row in rows), community="tea")
    drain(database, moderator)
    for post_id, row in zip(ids, rows, strict=True):
        decide(review, database, post_id, "remove" if row.harmful else "approve")
    monkeypatch.setenv("MODERATION_DATABASE_URL", settings.database_url.get_secret_value())
    assert "too few rows to tell" in run("train", "--from-reviews", "--out", "ours")
    old, new = moderator.model_version, Bundle(Path("ours")).version

    with servers.redis() as broker:
        monkeypatch.setenv("MODERATION_BROKER_URL", broker)
        app = create_app(Settings(), database, moderator)
        worker = process([*MODERATION, "worker", "--concurrency", "2"])
        with TestClient(app, "https://testserver") as client, worker:
            key = run("keys", "create", "bot").strip()
            client.headers["Authorization"] = f"Bearer {key}"
            sign_in_as_admin(client, database)

            def post(texts):
                posts = [{"text": text, "community": "tea"} for text in texts]
                return client.post("/v1/posts/batch", json={"posts": posts}).json()["ids"]

            def outcomes():
                """Of a worker, and of the web service itself."""
                verdicts = [judged(client, *post([slang.SLANG]))["verdict"]]
                verdicts += client.post("/v1/check", json={"texts": [slang.SLANG]}).json()[
                    "verdicts"
                ]
                return {(each["model_version"], each["action"] != "allow") for each in verdicts}

            run("model", "shadow", "ours")
            shutil.rmtree("ours")
            assert outcomes() == {(old, False)}
            servers.eventually(lambda: status(database).figures.posts)
            assert f"{new}  disagrees on 1 of 1 posts" in run("model", "status")
            assert slang.SLANG in client.get("/console/model").text
            page = client.get("/console/model", headers={"Accept-Language": "zh"}).text
            assert "判定分歧" in page

            under_way = post(f"{HARMLESS} {number}" for number in range(500))
            run("model", "promote")
            assert outcomes() == {(new, True)}
            assert all(judged(client, post_id)["verdict"] for post_id in under_way[::25])
            assert "No candidate" in client.get("/console/model").text
            run("model", "rollback")
            assert outcomes() == {(old, False)}

    assert count(database, schema.verdicts) == count(database, schema.revisions)
    entries = [(e.event, e.detail) for e in listings.audit_page(database, ANYWHERE, None).values()]
    assert [entry for entry in entries if new in entry[1]] == [
        ("rollback", f"{new} → {old}"),
        ("promote", f"{old} → {new}"),
        ("shadow", new),
    ]


def test_rollback_goes_back_a_promotion_at_a_time(database, moderator):
    rollout, live = Rollout(database, moderator), LiveModels(moderator, database)
    first, second = (rollout.promote(Bundle(variant(name))) for name in ("first", "second"))
    assert live.in_force(Policy()).model_version == second
    with pytest.raises(ConflictError, match="in force already"):
        rollout.shadow(Bundle(Path("second")))
    for earlier in (first, moderator.model_version):
        assert rollout.roll_back() == earlier == live.in_force(Policy()).model_version
    assert count(database, schema.model_files) == 0
    for refused in (rollout.roll_back, rollout.promote, rollout.end_shadow):
        with pytest.raises(ConflictError):
            refused()


@ON_SQLITE
def test_a_bad_bundle_is_refused_and_the_current_model_stays(database, moderator, run):
    (variant("cut") / CLASSIFIER).write_bytes(b"half")
    variant("junk", {CLASSIFIER: b"not a network"})
    variant("newer", format=99)
    causes = {"cut": "does not match", "junk": "cannot be run", "newer": "upgrade moderation"}
    for folder, cause in causes.items():
        assert cause in run("model", "promote", folder, status=2)
    with pytest.raises(BundleError):
        Rollout(database, moderator).shadow(Bundle(Path("junk")))
    assert run("model", "status") == f"in force   {moderator.model_version}  configured\n"


@ON_SQLITE
def test_a_process_that_cannot_load_the_promoted_model_keeps_the_one_before(
    database, moderator, caplog, run
):
    rollout = Rollout(database, moderator)
    first = rollout.promote(Bundle(variant("first")))
    rollout.promote(Bundle(variant("second", {CLASSIFIER: classifier_with_a_note()})))
    with database.writing() as db:
        own = schema.model_files.c.hash == Bundle(Path("second")).manifest.files[CLASSIFIER]
        db.execute(schema.model_files.update().where(own).values(content=b"rot"))
    live = LiveModels(moderator, database)
    assert [live.in_force(Policy()).model_version for _ in range(2)] == [first, first]
    assert caplog.text.count("is damaged") == 1
    assert "is damaged" in run("doctor", status=1)


def classifier_with_a_note():
    """Protocol buffers may be joined, and field 6 of an ONNX model is its description."""
    return (SHIPPED_BUNDLE / CLASSIFIER).read_bytes() + b"\x32\x01x"


def test_the_shadow_compares_what_both_models_would_really_do(settings, database, lenient):
    [first] = send(database, INSULT)
    drain(database, lenient)
    decide(reviewer(database, "mo"), database, first, "approve")
    trusting = {name: {"intercept": -30} for name in ("fast", "blended")}
    Rollout(database, lenient).shadow(
        Bundle(variant("trusting", calibration=dict.fromkeys(("en", "zh"), trusting)))
    )
    live = LiveModels(lenient, database)
    send(database, INSULT, f"{INSULT}, go away")
    Judge(database, lambda: live.active_models(lenient.policy), settings).batch()
    figures = status(database).figures
    assert (figures.posts, figures.changes) == (2, {("review", "allow"): 1})


def test_the_shadow_changes_no_verdict_and_keeps_communities_apart(settings, database, lenient):
    rollout = Rollout(database, lenient)
    suspicious = {language: {"fast": {"intercept": 30}} for language in ("en", "zh")}
    rollout.shadow(Bundle(variant("suspicious", calibration=suspicious)))
    live = LiveModels(lenient, database)
    [own] = send(database, HARMLESS, community="own")
    send(database, HARMLESS, INSULT, community="other")
    Judge(database, lambda: live.active_models(lenient.policy), settings).batch()
    assert (read(database, own).verdict.action, count(database, schema.cases)) == ("allow", 1)
    decide(reviewer(database, "mo"), database, own, "remove")

    whole, seen = status(database), status(database, ("own",))
    assert (whole.figures.posts, whole.figures.changes) == (3, {("allow", "review"): 2})
    assert (seen.figures.posts, seen.figures.decided, seen.figures.candidate_nearer) == (1, 1, 1)
    assert [each.line.community for each in seen.disagreements] == ["own"]
    assert (
        status(database, None, whole.disagreements[0].line.id).disagreements == seen.disagreements
    )
    rollout.end_shadow()
    assert live.active_models(lenient.policy).candidate is None
    assert count(database, schema.disagreements) == 0


@ON_SQLITE
def test_a_failing_candidate_costs_no_post(settings, database, moderator, caplog):
    class Failing(Moderator):
        def measure(self, texts, **where):
            raise RuntimeError(texts)

    [post_id] = send(database, HARMLESS)
    Judge(database, lambda: ActiveModels(moderator, Failing()), settings).batch()
    assert read(database, post_id).status == "judged"
    assert "RuntimeError while trying candidate" in caplog.text
    assert HARMLESS not in caplog.text


@ON_SQLITE
def test_export_writes_the_decisions_in_force(database, moderator, run):
    review = reviewer(database, "mo")
    ids = send(database, INSULT, "=1+1", "undone", "undecided", community="games")
    [elsewhere] = send(database, "你好", community="books")
    drain(database, moderator)
    decide(review, database, ids[0], "remove", Category.GAMBLING)
    for post_id in (ids[1], elsewhere, ids[2]):
        decide(review, database, post_id, "approve")
    review.undo(revision_id(database, ids[2]))

    labels = {read(database, ids[0]).verdict.category: False, "gambling": True}
    assert list(map(json.loads, run("export").splitlines())) == [
        {"text": INSULT, "harmful": True, "labels": labels},
        {"text": "=1+1", "harmful": False},
        {"text": "你好", "harmful": False},
    ]
    assert "Wrote 2 " in run("export", "--community", "games", "--out", "ours.csv")
    assert [(row.text, row.harmful, row.labels) for row in read_rows(Path("ours.csv"))] == [
        (INSULT, True, labels),
        ("'=1+1", False, {}),
    ]
    assert "exactly: 'games'" in run("export", "--community", "Games", status=2)
    assert "exists" in run("export", "--out", "ours.csv", status=2)
