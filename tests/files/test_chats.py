"""The exports of chat platforms, through `check --file`."""

import csv
import json
import zipfile
from pathlib import Path

import pytest

from moderation.domain.errors import InputError
from moderation.files.documents import read_items
from moderation.files.records import Layout, read_records
from tests.support.samples import CHINESE_HARMLESS, HARMLESS, INSULT


def telegram(number, text, **more):
    when = {"date": "2024-05-01T20:00:00", "date_unixtime": "1714564800"}
    who = {"from": "Ann", "from_id": "user7"}
    return {"id": number, "type": "message", **when, **who, "text": text, **more}


def discord(content, kind="Default", bot=False, **more):
    author = {"id": "7", "name": "ann_1", "nickname": "Ann", "isBot": bot, "roles": [{"name": "R"}]}
    when = {"timestamp": "2024-05-01T12:00:00+00:00", "timestampEdited": None}
    return {"id": "1", "type": kind, **when, "content": content, "author": author, **more}


def slack(text, **more):
    who = {"user": "U7", "user_profile": {"display_name": "", "real_name": "Ann"}}
    return {"type": "message", "ts": "1714564800.000100", **who, "text": text, **more}


def save(name, document, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(json.dumps(document, ensure_ascii=False, **options), "utf-8")


def messages(name):
    found = [record.values for record in read_records(Path(name), Layout())]
    assert {(each["author_name"], each["sent_at"]) for each in found} == {
        ("Ann", "2024-05-01T12:00:00+00:00")
    }
    return [(each["channel"], each["author"], each["text"]) for each in found]


@pytest.mark.parametrize("indent", [None, 1])
def test_telegrams_export_of_a_chat_or_of_an_account(indent):
    link = {"type": "text_link", "text": "here", "href": "https://bet.example"}
    sent = [
        {"id": 1, "type": "service", "date": "2024", "actor_id": "user7", "text": ""},
        telegram(2, ["cl", {"type": "bold", "text": "ick "}, link], text_entities=[link]),
        telegram(3, "", poll={"question": "Who?", "answers": [{"text": "you", "voters": 1}]}),
        telegram(4, "", photo="photos/1.jpg"),
    ]
    chat = {"name": "Lobby", "type": "private_supergroup", "id": 5, "messages": sent}
    texts = ["click here\nhttps://bet.example", "Who?\nyou", ""]
    save("one/result.json", chat, indent=indent)
    save("one/files/attached.json", {"not": "a chat"})
    wanted = [("Lobby", "7", text) for text in texts]
    assert messages("one/result.json") == messages("one") == wanted
    unnamed = {"type": "saved_messages", "messages": sent}
    account = {"contacts": {"list": [{"first_name": "Bo"}]}, "chats": {"list": [chat, unnamed]}}
    save("all.json", account, indent=indent)
    assert messages("all.json") == wanted + [("", "7", text) for text in texts]


def test_discords_export_leaves_out_notices_and_link_previews():
    embeds = [{"title": "A headline", "fields": [{"name": "Odds", "value": "5 to 1"}]}]
    sent = [
        discord("Joined the server.", "GuildMemberJoin"),
        discord("see https://news.example", "Reply", embeds=embeds),
        discord("", bot=True, embeds=embeds),
        discord("", forwardedMessage={"content": "passed on", "attachments": [{"fileName": "a"}]}),
    ]
    save("chat.json", {"guild": {"name": "G"}, "channel": {"name": "lobby"}, "messages": sent})
    texts = ["see https://news.example", "A headline\nOdds\n5 to 1", "passed on"]
    assert messages("chat.json") == [("lobby", "7", text) for text in texts]


def test_a_folder_of_exports_is_read_at_every_depth_but_not_its_media():
    for name in ("lobby", "Text Channels/general"):
        save(f"all/{name}.json", {"channel": {"name": name}, "messages": [discord("hi")]})
    save("all/lobby.json_Files/attached.json", {"not": "a chat"})
    assert [channel for channel, _, _ in messages("all")] == ["Text Channels/general", "lobby"]


def test_slacks_export_as_a_zip_a_folder_or_one_day():
    joined = slack("<@U7> has joined the channel", subtype="channel_join")
    save("export/users.json", [{"id": "U7", "name": "ann"}])
    save("export/大厅/2024-05-02.json", [slack("later")])
    save("export/大厅/2024-05-01.json", [joined, slack("<@U8> a &amp; <https://b.example|b>")])
    with zipfile.ZipFile("export.zip", "w") as archive:
        for file in Path("export").rglob("*"):
            archive.write(file, file.relative_to("export"))
    wanted = [("大厅", "U7", "a & b https://b.example"), ("大厅", "U7", "later")]
    assert messages("export.zip") == messages("export") == messages("export/大厅") == wanted
    assert messages("export/大厅/2024-05-02.json") == wanted[1:]
    Path("export/大厅/2024-05-03.json").write_text("[{")
    with pytest.raises(InputError, match=r"export: 大厅/2024-05-03\.json: it is not valid JSON"):
        messages("export")


def test_a_zip_from_windows_is_read_and_a_locked_one_is_refused():
    with zipfile.ZipFile("export.zip", "w") as archive:
        archive.writestr("lobby\\2024-05-01.json", json.dumps([slack("hi")]))
    assert messages("export.zip") == [("lobby", "U7", "hi")]
    with zipfile.ZipFile("locked.zip", "w") as archive:
        archive.writestr("result.json", "[]")
        archive.getinfo("result.json").flag_bits |= 1
    with pytest.raises(InputError, match=r"password.*unpack it"):
        messages("locked.zip")


def test_a_document_is_read_only_as_far_as_its_items_are_wanted():
    def endless():
        yield '{"name": "Lobby", "messages": ['
        while True:
            yield '"hi",'

    assert next(read_items(endless())) == ("hi", "Lobby")


def test_check_ends_a_chat_with_a_summary(run):
    texts = [HARMLESS, INSULT, INSULT, CHINESE_HARMLESS, ""]
    sent = [telegram(n, text, **{"from": "[red]\x1bAnn"}) for n, text in enumerate(texts)]
    save("result.json", {"name": "Lobby", "messages": sent})
    each, summary = run("check", "--file", "result.json").split("Summary: ")
    assert each.count("[red]\ufffdAnn, Lobby, 2024-05-01T12:00:00+00:00") == 4
    assert summary.startswith("2 of 4 messages would be flagged (50.0%)")
    assert "no text: 1 more" in summary
    assert (summary.count("abuse"), summary.count(INSULT), summary.count(HARMLESS)) == (2, 1, 0)

    lines = list(map(json.loads, run("check", "--json", "--file", "result.json").splitlines()))
    assert [(line["id"], line["author"], line["action"] == "allow") for line in lines[:2]] == [
        ("0", "7", True),
        ("1", "7", False),
    ]
    assert "Summary" in run("check", "--file", "result.json", "--out", "out.csv")
    rows = list(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["text"], row["channel"]) for row in rows] == [(t, "Lobby") for t in texts[:4]]


def test_check_sees_how_a_chats_authors_behaved(run):
    def line(second, author, text):
        return telegram(1, text, from_id=author, date_unixtime=str(1714564800 + second))

    Path("moderation.toml").write_text('policy.denied_phrases = ["moon bet"]')
    sent = [line(3600 * n, "slow", HARMLESS) for n in range(5)]
    sent += [line(20_000 + n, "fast", HARMLESS) for n in range(5)]
    sent += [line(30_000 + n, "sly", text) for n, text in enumerate(["moon", "bet"])]
    save("result.json", {"name": "Lobby", "messages": sent})
    lines = map(json.loads, run("check", "--json", "--file", "result.json").splitlines())
    held = [(n, each["author"], each["rules"]) for n, each in enumerate(lines) if each["rules"]]
    assert held == [(9, "fast", ["flood"]), (11, "sly", ["split"])]
    assert not Path("home").exists()
    save("result.json", [telegram(1, HARMLESS, date="noon", date_unixtime=None)])
    assert "ISO 8601" in run("check", "--file", "result.json", status=2)


def test_a_chats_pictures_mentions_and_authors_count_as_in_the_service(run):
    rule = "rules.files = { has_attachment = true }"
    Path("moderation.toml").write_text(f"[policy]\nexempt_authors = [9]\n{rule}")
    sent = [discord("", attachments=[{"fileName": "image.png"}]) for _ in range(6)]
    sent += [telegram(1, "", media_type="sticker", file_name="sticker.webp", from_id="user8")]
    sent += [slack(" ".join(f"<@U{n}>" for n in range(15)) + " hello")]
    sent += [telegram(2, INSULT, from_id="user9")]
    save("chat.json", sent)
    *found, exempt = map(json.loads, run("check", "--json", "--file", "chat.json").splitlines())
    assert [each["rules"] for each in found] == [["files"]] * 6 + [["mentions"]]
    assert exempt["action"] == "allow"


def test_check_leaves_the_services_database_alone(run, monkeypatch):
    monkeypatch.setenv("MODERATION_DATABASE_URL", "sqlite:///live.db")
    save("result.json", {"name": "Lobby", "messages": [telegram(1, INSULT)]})
    assert json.loads(run("check", "--json", "--file", "result.json"))["text"] == INSULT
    assert not Path("live.db").exists()


def test_regulars_of_a_channel_that_is_listed_first_are_no_raiders_in_the_next(run):
    def chat(name, text, start, step):
        when = (str(1714564800 + start + step * n) for n in range(12))
        sent = [telegram(1, text, from_id=f"u{n}", date_unixtime=at) for n, at in enumerate(when)]
        return {"name": name, "messages": sent}

    chats = [chat("later", "hello", 100_000, 1000), chat("earlier", HARMLESS, 0, 1)]
    save("result.json", {"chats": {"list": chats}})
    lines = run("check", "--json", "--file", "result.json").splitlines()
    assert [json.loads(line)["rules"] for line in lines] == [[]] * 24
