"""Adapting a bundle, and the report on it."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from moderation import Category, Moderator
from moderation.detect.bundle.folder import Bundle
from moderation.detect.bundle.manifest import FORMAT
from moderation.files.rows import Row, append_rows
from moderation.lab.adapt.compare import Conclusion, Judged, compare, weigh
from moderation.lab.adapt.page import calibration, precision_recall, render
from moderation.lab.adapt.pipeline import adapt
from moderation.lab.adapt.split import split
from moderation.settings import Settings
from tests.support import slang
from tests.support.samples import CHINESE_HARMLESS, CHINESE_INSULT, HARMLESS, INSULT


@pytest.fixture(scope="module")
def adapted(tmp_path_factory):
    out = tmp_path_factory.mktemp("adapted") / "bundle"
    return out, adapt(slang.rows(), out, Settings())


def flags(moderator, texts):
    return [verdict.flagged for verdict in moderator.check(texts)]


def test_it_learns_the_slang_and_keeps_what_it_knew(adapted, moderator):
    out, report = adapted
    new = Moderator(Settings(model=out))
    assert not any(flags(moderator, slang.UNSEEN))
    assert flags(new, slang.UNSEEN) == list(slang.UNSEEN.values())
    assert flags(new, [INSULT, CHINESE_INSULT, HARMLESS, CHINESE_HARMLESS, ""]) == [1, 1, 0, 0, 0]
    long = f"After a walk in the park on Monday, when it had stopped raining, {slang.SLANG}"
    [verdict] = new.check([long])
    assert "teapot" in [long[span.start : span.end] for span in verdict.spans]
    assert (verdict.model_version, Bundle(out).manifest.format) == (report.new_version, FORMAT)
    assert report.held_back.gain > 0
    assert report.general.gain > -0.01
    assert report.taught + len(report.held_back.posts) == len(slang.rows())


def test_an_adapted_bundle_learns_more_with_its_category(adapted, tmp_path):
    rows = slang.rows({"lantern": True, "cousin": False})
    rows = [row.model_copy(update={"labels": {Category.GAMBLING: row.harmful}}) for row in rows]
    report = adapt(rows, tmp_path / "again", Settings(model=adapted[0]))
    new = Moderator(Settings(model=tmp_path / "again"))
    assert report.old_version == adapted[1].new_version
    assert flags(new, slang.UNSEEN) == list(slang.UNSEEN.values())
    [verdict] = new.check(["I met a lantern here"])
    assert (verdict.flagged, verdict.category) == (True, "gambling")


def test_copies_stay_on_one_side_and_every_row_is_accounted_for():
    rows = slang.rows()
    copies = [row.model_copy(update={"text": f"{row.text.upper()}!!"}) for row in rows]
    relabelled = Row(text=rows[0].text, harmful=False)
    parts = split([*rows, *copies, Row(text="unknown"), Row(text=" ", harmful=True), relabelled])
    held = {row.text.lower().rstrip("!") for row in parts.held_back}
    assert held.isdisjoint(row.text.lower().rstrip("!") for row in parts.taught)
    assert len(parts.taught) + len(parts.held_back) == 2 * len(rows)
    assert list(parts.left_out.values()) == [1, 1, 1]
    assert relabelled in parts.taught + parts.held_back


@pytest.mark.parametrize(
    ("of_a_kind", "old_misses", "new_misses", "conclusion"),
    [
        (50, 20, 2, Conclusion.BETTER),
        (50, 20, 19, Conclusion.UNSURE),
        (50, 20, 20, Conclusion.NO_BETTER),
        (50, 2, 20, Conclusion.NO_BETTER),
        (10, 8, 0, Conclusion.TOO_FEW),
    ],
)
def test_the_finding_is_plain(moderator, of_a_kind, old_misses, new_misses, conclusion):
    [verdict] = moderator.check([HARMLESS])
    posts = [
        Judged(
            Row(text="", harmful=harmful),
            *(replace(verdict, score=harmful * (at >= n)) for n in (old_misses, new_misses)),
        )
        for harmful in (True, False)
        for at in range(of_a_kind)
    ]
    assert weigh(compare(posts))[0] is conclusion


def test_the_plots_points():
    labels, scores = np.array([True, False, True, False]), np.array([0.9, 0.5, 0.5, 0.1])
    assert precision_recall(labels, scores) == [(0.5, 1), (1, 2 / 3), (1, 0.5)]
    assert calibration(labels, scores) == [(0.1, 0), (0.5, 0.5), (0.9, 1)]


def test_the_page_shows_posts_as_text_and_loads_nothing(adapted):
    out, report = adapted
    changed = report.held_back.changed[0]
    assert changed.row.text in Path(f"{out}.report.html").read_text("utf-8")
    assert not any(changed.row.text.encode() in file.read_bytes() for file in out.iterdir())
    hostile = changed._replace(row=Row(text="<script>\u202ex", harmful=True))
    page = render(replace(report, held_back=replace(report.held_back, posts=[hostile])))
    assert "&lt;script&gt;[U+202E]x" in page
    assert page.count("<polyline") == 4
    assert not any(each in page for each in ("<script", "src=", "href=", "url("))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--out new", "give labelled files, or --from-reviews"),
        ("few.jsonl --out new", "too few rows to learn from: 21 different harmful posts and 0"),
        ("few.jsonl --out new --label-column bad", "21 rows have no label: --label-column"),
        ("--from-reviews --out new", "there is no database"),
        ("few.jsonl --out used", "used exists"),
        ("few.jsonl --out few.jsonl/new", "few.jsonl/new: "),
        ("missing.csv --out new", "missing.csv: No such file"),
        ("few.jsonl --out new --recipe r.toml", "add --from or --tables"),
        ("few.jsonl --out new --community games", "add --from-reviews"),
        ("--from-reviews --out new --tables t", "moderation export"),
    ],
)
def test_train_names_what_is_wrong_and_leaves_nothing_behind(run, arguments, cause):
    append_rows(Path("few.jsonl"), slang.rows({"teapot": True}))
    Path("used").mkdir()
    Path("used/manifest.json").write_text(json.dumps({}))
    assert cause in run("train", *arguments.split(), status=2)
    assert {path.name for path in Path().iterdir()} - {"home"} == {"few.jsonl", "used"}
