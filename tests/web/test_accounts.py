"""Users, invitations and passwords, through the console and the commands."""

import re

import pytest

from moderation.domain.callers import CallerKind, Grant, Role
from moderation.service.accounts import access, invitations, sign_in
from moderation.settings import Settings
from tests.support.acts import drain, reviewer, send
from tests.support.console import PASSWORD, visiting, words
from tests.support.samples import HARMLESS, INSULT

ON_SQLITE = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
NEW_PASSWORD = "another long password"


def made(visitor, path="/people", **fields):
    assert visitor.post(path, **fields).status_code == 303
    return re.search(r'id="secret">([^<]+)', visitor.get("/people").text)[1]


def user(database, name):
    return next(
        each for each in access.list_callers(database, CallerKind.USER) if each.name == name
    )


def session(visitor):
    return visitor.client.cookies["moderation_session"]


def test_an_invitation_works_once_and_a_session_ends_with_its_user(visitor, database):
    links = [f"/join/{invitations.invite_first_admin(database)}" for _ in range(2)]
    assert visitor.post(links[0], name="boss", password="short").status_code == 422
    cookie = visitor.post(links[0], name="boss", password=PASSWORD).headers["Set-Cookie"]
    assert all(part in cookie for part in ("Secure", "HttpOnly", "SameSite=lax"))
    assert [visitor.get(link).status_code for link in links] == [404, 404]
    assert invitations.invite_first_admin(database) is None

    assert "default-src 'none'" in visitor.get("/people").headers["Content-Security-Policy"]
    access.revoke(database, CallerKind.USER, "boss")
    assert (visitor.get("/").status_code, visitor.get(links[1]).status_code) == (303, 404)
    assert visitor.post("/sign-in", name="boss", password=PASSWORD).status_code == 403
    visitor.join(database, "confined", "admin", ("games",))
    assert invitations.invite_first_admin(database), "nobody could manage people"


@ON_SQLITE
def test_signing_out_ends_the_session_and_no_password_is_stored(visitor, database, home):
    visitor.join(database, "mo")
    token = session(visitor)
    visitor.post("/sign-out")
    assert sign_in.signed_in(database, token) is None
    stored = b"".join(path.read_bytes() for path in home.iterdir() if path.is_file())
    assert b"$argon2id$" in stored
    assert not any(secret.encode() in stored for secret in (PASSWORD, token))
    elsewhere = visitor.post("/sign-in?back=//example.org/", name="mo", password=PASSWORD)
    assert elsewhere.status_code == 422


@pytest.mark.parametrize("name", ["mo", "nobody"])
def test_guessing_is_slowed(visitor, database, name):
    visitor.join(database, "mo")
    answers = [visitor.post("/sign-in", name=name, password="guess") for _ in range(5)]
    answers.append(visitor.post("/sign-in", name=name, password=PASSWORD))
    assert [answer.status_code for answer in answers] == [403] * 5 + [429]
    assert 0 < int(answers[-1].headers["Retry-After"]) <= 5


@ON_SQLITE
def test_changing_a_password_needs_the_old_one_and_ends_the_other_sessions(visitor, database):
    visitor.join(database, "mo")
    before, link = session(visitor), invitations.reset_password(database, "mo")
    answers = [
        visitor.post("/password", current_password=current, password=NEW_PASSWORD).status_code
        for current in ("a guess", PASSWORD)
    ]
    assert answers == [403, 303]
    assert (sign_in.signed_in(database, before), visitor.get("/").status_code) == (None, 200)
    assert visitor.get(f"/join/{link}").status_code == 404
    assert visitor.post("/sign-in", name="mo", password=PASSWORD).status_code == 403
    assert visitor.post("/sign-in", name="mo", password=NEW_PASSWORD).status_code == 303


def test_an_admin_resets_a_password_and_the_user_stays_the_same(visitor, database):
    visitor.join(database, "mo", communities=("games",))
    before, mo = session(visitor), user(database, "mo")
    visitor.join(database, "boss", "admin")
    replaced, link = (made(visitor, f"/people/{mo.id}/reset").split("/console")[1] for _ in "12")
    assert visitor.get(replaced).status_code == 404
    assert visitor.post(link, name="boss", password=NEW_PASSWORD).status_code == 303
    assert [sign_in.signed_in(database, each) for each in (before, session(visitor))] == [None, mo]
    assert visitor.get(link).status_code == 404


@pytest.mark.parametrize("change", ["", "/revoke"])
def test_changing_or_revoking_a_user_frees_their_claims(visitor, database, lenient, change):
    send(database, INSULT, community="books")
    send(database, HARMLESS, community="games")
    drain(database, lenient)
    visitor.join(database, "mo")
    visitor.post("/next")
    mo, other = user(database, "mo"), reviewer(database, "other")
    assert other.claim() is None
    visitor.join(database, "boss", "admin")
    answer = visitor.post(f"/people/{mo.id}{change}", role="admin", communities=["games"])
    assert (answer.status_code, other.claim().text) == (303, INSULT)
    users = [
        (each.role, each.communities) for each in access.list_callers(database, CallerKind.USER)
    ]
    assert users == [("admin", ("games",)), ("admin", None)][bool(change) :]
    own = visitor.post(f"/people/{user(database, 'boss').id}{change}", role="moderator")
    assert own.status_code == 409


def test_an_invitation_is_listed_and_cancelled_and_a_reload_makes_no_second(visitor, database):
    visitor.join(database, "boss", "admin")
    link = made(visitor, kind="user", role="moderator")
    page = visitor.get("/people").text
    [invitation] = re.findall(r'name="invitation" value="(\w+)"', page)
    assert link.rpartition("/")[2] not in page
    assert visitor.get(f"/join/{invitation}").status_code == 404
    assert visitor.post("/people/invitations/cancel", invitation=invitation).status_code == 303
    assert visitor.client.get(link).status_code == 404


@ON_SQLITE
@pytest.mark.parametrize(
    ("given", "origin", "start"),
    [
        ({"public_url": "https://mod.example"}, "https://other.example", "https://mod.example"),
        ({}, "https://other.example", "https://other.example"),
        ({}, "null", "https://testserver"),
    ],
)
def test_a_link_starts_with_the_public_address(database, lenient, given, origin, start):
    with visiting(Settings(**given), database, lenient) as visitor:
        visitor.client.headers["Origin"] = origin
        visitor.join(database, "boss", "admin")
        assert made(visitor, kind="user", role="admin").startswith(f"{start}/console/join/")


@ON_SQLITE
def test_no_name_passes_for_another_but_a_key_can_be_replaced(visitor, database):
    for name in ("bob", "gone"):
        visitor.join(database, name)
    access.revoke(database, CallerKind.USER, "gone")
    for _ in range(2):
        access.create_key(database, "bot", Grant(role=Role.PLATFORM))
        access.revoke(database, CallerKind.KEY, "bot")
    link = f"/join/{invitations.invite(database, Grant(role=Role.MODERATOR))}"
    for name in ("Bob", "b\u043eb", "ｂ ｏ ｂ", "gone", "bot", "The Server", "服務器"):
        assert visitor.post(link, name=name, password=PASSWORD).status_code == 409, name
    assert visitor.post(link, name="bobby", password=PASSWORD).status_code == 303


def test_a_mistyped_community_is_refused_or_pointed_out(visitor, database):
    send(database, HARMLESS, community="games")
    send(database, HARMLESS, community="kids")
    visitor.join(database, "mo", communities=("Games",))
    assert "You moderate Games, but no post" in words(visitor.get("/"))
    visitor.join(database, "boss", "admin")
    assert "names an unknown community" in words(visitor.get("/people"))
    assert re.findall(r'<option value="(games|kids)"', visitor.get("/try").text) == [
        "games",
        "kids",
    ]
    for slip in ("Games", "games, kids"):
        answers = [
            visitor.post("/people", kind="user", role="moderator", communities=[slip]),
            visitor.post("/people", kind="key", role="admin", name="kept", other_community=slip),
            visitor.post("/try", text="kept", community=slip),
            *(
                visitor.get(f"/{page}?community={slip}")
                for page in ("", "posts", "audit", "dashboard")
            ),
        ]
        assert {(each.status_code, "exactly: 'games'" in words(each)) for each in answers} == {
            (422, True)
        }
        assert all("kept" in each.text for each in answers[1:3])
    made(visitor, kind="key", role="platform", name="bot", other_community="books")
    made(visitor, kind="user", role="moderator", communities=["books", "kids"])


@ON_SQLITE
def test_the_commands_edit_a_user_reset_a_password_and_notice_a_slip(visitor, database, run):
    send(database, HARMLESS, community="games")
    visitor.join(database, "mo")
    assert "exactly: 'games'" in run("users", "invite", "--community", "Games", status=2)
    run("users", "edit", "mo", "--community", "games", "--community", "games")
    run("users", "edit", "mo", "--role", "admin")
    assert run("users", "list").split() == ["admin", "mo", "(in", "games)"]
    run("users", "edit", "mo", "--all-communities")
    assert user(database, "mo").communities is None
    link = run("users", "reset", "mo").strip().split("/console")[1]
    assert visitor.post(link, password=NEW_PASSWORD).status_code == 303
    assert "no user is named" in run("users", "reset", "nobody", status=2)
