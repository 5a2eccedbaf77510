"""Headless Chromium, and the steps that a person takes in it."""

import shutil
from contextlib import closing, contextmanager

from playwright.sync_api import expect, sync_playwright

# It leads to loopback, but the browser trusts it no more than any other host.
HOST = "moderation.test"


@contextmanager
def chromium():
    flags = ["--disable-quic", "--no-proxy-server", f"--host-resolver-rules=MAP {HOST} 127.0.0.1"]
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        launch = playwright.chromium.launch
        with closing(launch(executable_path=shutil.which("chromium"), args=flags)) as one:
            yield one


@contextmanager
def new_page(browser):
    """With cookies of its own. An error in a script, or a breach of the policy, fails the test."""
    faults = []
    with closing(browser.new_context(locale="en-GB", ignore_https_errors=True)) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line))
        page.on("dialog", lambda box: box.accept() if box.type == "confirm" else faults.append(box))
        yield page
    assert not faults


def press(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def click(page, name, role="button"):
    with page.expect_navigation():
        page.get_by_role(role, name=name).first.click()


def visit(page, name):
    with page.expect_navigation():
        page.locator("nav").get_by_role("link", name=name).click()


def enter(page, name, password):
    """On the page that signs in, or the one that makes an account."""
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(password)
    press(page, "Enter")
