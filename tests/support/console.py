"""The console as a browser without scripts would use it."""

import re
from contextlib import contextmanager
from html import unescape

from fastapi.testclient import TestClient

from moderation.domain.callers import Grant, Role
from moderation.service.accounts import invitations
from moderation.web.app import create_app

PASSWORD = "correct horse battery"


class Visitor:
    def __init__(self, client):
        self.client = client

    def get(self, path):
        return self.client.get(f"/console{path}")

    def post(self, path, **fields):
        token = re.search(r'name="token" value="(\w+)"', self.get("/sign-in").text)[1]
        return self.client.post(f"/console{path}", data={"token": token, **fields})

    def ask(self, verb, path, **fields):
        return self.get(path) if verb == "GET" else self.post(path, **fields)

    def join(self, database, name, role="moderator", communities=None):
        token = invitations.invite(database, Grant(role=Role(role), communities=communities))
        answer = self.post(f"/join/{token}", name=name, password=PASSWORD)
        assert answer.status_code == 303
        return answer

    def decide(self, revision, act, **fields):
        """Open a case's page and press a button."""
        path = f"/cases/{revision}"
        return self.post(path, act=act, **{"posts": ticked(self.get(path)), **fields})


def ticked(page):
    fields = re.findall(r'type="(\w+)" name="posts" value="([\d:]+)" ?(checked)?', page.text)
    return [value for kind, value, checked in fields if checked or kind == "hidden"]


def hidden_fields(page):
    """Of the page's own forms, not the menu's."""
    found = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page.text.split("<main")[1])
    return {name: unescape(value) for name, value in found}


def words(page):
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", page.text)).split())


@contextmanager
def visiting(settings, database, moderator):
    app = create_app(settings, database, moderator)
    with TestClient(app, "https://testserver", follow_redirects=False) as client:
        yield Visitor(client)
