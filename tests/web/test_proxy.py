"""The console in Chromium behind a real nginx, with the Host header kept and rewritten."""

import re
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

from tests.support.browser import HOST, click, enter, new_page, press, visit
from tests.support.console import PASSWORD
from tests.support.nginx import HIDE_ORIGIN, KEEP_HOST, nginx
from tests.support.samples import HARMLESS
from tests.support.servers import free_port, judged, service


def sites(scheme, *variants):
    return {f"{scheme}://{HOST}:{free_port()}": directives for directives in variants}


@contextmanager
def behind(all_sites):
    """Yields the API, and the path of the first admin's link."""
    with (
        Path("printed").open("w") as printed,
        service(stdout=printed) as api,
        nginx(str(api.base_url).rstrip("/"), all_sites),
    ):
        yield api, re.search(r"/console/join/\S+", Path("printed").read_text())[0]


def work_at(browser, address, api):
    """Sign in, decide a case and invite someone; returns the link and the session's cookie."""
    post_id = judged(api, api.post("/v1/posts", json={"text": HARMLESS}).json()["id"])["id"]
    api.post(f"/v1/posts/{post_id}/report", json={}).raise_for_status()
    with new_page(browser) as page:
        page.goto(f"{address}/console/?kind=report")
        expect(page.locator("[data-insecure]")).to_be_hidden()
        enter(page, "boss", PASSWORD)
        assert page.url == f"{address}/console/?kind=report"
        press(page, "g")
        press(page, "a")
        assert api.get(f"/v1/posts/{post_id}").json()["decision"]["moderator"] == "boss"
        visit(page, "People")
        click(page, "Invite a user")
        [cookie] = page.context.cookies()
        return page.locator("#secret").inner_text(), cookie


def test_https_works_and_plain_http_is_refused_with_its_cause(browser, page):
    secure = sites("https", "", KEEP_HOST, KEEP_HOST + HIDE_ORIGIN)
    plain = sites("http", "", KEEP_HOST, HIDE_ORIGIN)
    with behind(secure | plain) as (api, invitation):
        page.goto(next(iter(secure)) + invitation)
        enter(page, "boss", PASSWORD)
        for address in secure:
            link, cookie = work_at(browser, address, api)
            assert (link.startswith(f"{address}/console/join/"), cookie["secure"]) == (True, True)
        for address in plain:
            with new_page(browser) as exposed:
                exposed.goto(address)
                expect(exposed.get_by_text("This page came over plain HTTP")).to_be_visible()
                enter(exposed, "boss", PASSWORD)
                expect(exposed.get_by_role("alert")).to_contain_text("signing in needs HTTPS")


def test_plain_http_works_where_the_operator_has_named_such_an_address(browser, page):
    plain = sites("http", "", KEEP_HOST)
    public = next(iter(plain))
    Path("moderation.toml").write_text(f'public_url = "{public}"')
    with behind(plain) as (api, invitation):
        page.goto(public + invitation)
        enter(page, "boss", PASSWORD)
        for address in plain:
            link, _ = work_at(browser, address, api)
            assert link.startswith(f"{public}/console/join/")
