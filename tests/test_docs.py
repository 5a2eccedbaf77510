"""Every relative link in the manual leads somewhere, and the README leads to every page."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
MANUAL = sorted(ROOT.glob("docs/**/*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("moderation/**/*.md")), *MANUAL]


def blocks(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def links(page):
    """The file and the anchor of each relative link or image."""
    for token in (child for block in blocks(page) for child in block.children or ()):
        if address := token.attrs.get("href") or token.attrs.get("src"):
            scheme, _, path, _, anchor = map(unquote, urlsplit(address))
            if not scheme:
                yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them from the headings."""
    found = blocks(page)
    headings = (found[at + 1] for at, block in enumerate(found) if block.type == "heading_open")
    titles = ("".join(child.content for child in heading.children) for heading in headings)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_anchors_resolve(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


def test_every_page_can_be_reached_from_the_readme():
    reached, waiting = set(), [ROOT / "README.md"]
    while waiting:
        new = {target for target, _ in links(waiting.pop()) if target in MANUAL} - reached
        reached |= new
        waiting += new
    assert reached == set(MANUAL)


def test_pages_that_the_code_names_exist():
    sources = [ROOT / "NOTICE", *ROOT.glob("*.toml"), *ROOT.glob("*.yml")]
    for folder in ("moderation", "integrations", "benchmarks"):
        for kind in ("py", "toml", "html"):
            sources += (ROOT / folder).rglob(f"*.{kind}")
    missing = [
        f"{source}: {name}"
        for source in sources
        for name in re.findall(r"(?<![\w/])docs/[\w/-]+\.md", source.read_text(encoding="utf-8"))
        if not (ROOT / name).exists()
    ]
    assert not missing
