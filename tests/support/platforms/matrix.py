from . import SECRET

BOT, ANN, ROOM = "@bot:test", "@ann:test", "!room:test"


class Matrix:
    """For what a real Synapse will not do on demand."""

    remove, mute, notify = "/redact$1", None, None
    edits, ann, lacking = True, ANN, "power level 75"
    limited = (429, {"errcode": "M_LIMIT_EXCEEDED", "retry_after_ms": 1000})
    forbidden = (403, {"errcode": "M_FORBIDDEN", "error": "not enough rights"})

    def answers(self):
        return {
            **{f"/redact${number}": {} for number in (1, 2, "1-10", "1-20")},
            "/whoami": {"user_id": BOT},
            "/ping": {},
            "/joined_rooms": {"joined_rooms": [ROOM]},
            "/m.room.power_levels": {"users": {BOT: 50}, "events": {"m.room.redaction": 75}},
            "/m.room.create": {"sender": "@bob:test", "content": {"room_version": "12"}},
            f"/m.room.member/{ANN}": {"displayname": "Ann"},
            "/m.room.member/@eve:b": {"displayname": "Eve & co"},
        }

    def options(self, server):
        return {"server": server.url, "user": BOT, "as_token": "ours", "hs_token": SECRET}

    def event(self, number, fields, edit=0, admin=False):
        content = {"body": fields} if isinstance(fields, str) else dict(fields)
        event = {"type": content.pop("type", "m.room.message"), "room_id": ROOM}
        event["sender"] = content.pop("sender", "@bob:test" if admin else ANN)
        if edit:
            relation = {"rel_type": "m.replace", "event_id": f"${number}"}
            content = {"body": f"* {fields}", "m.new_content": content, "m.relates_to": relation}
        event["event_id"] = f"${number}-{edit}" if edit else f"${number}"
        return event | {"content": content, "origin_server_ts": 1000 * (edit or 1)}

    def broken(self):
        return {"type": "m.room.message", "content": {"body": "from nobody"}}

    def send(self, client, *events, secret=SECRET):
        path, headers = "/hooks/ours/_matrix/app/v1/transactions/1", bearer(secret)
        return client.put(path, json={"events": events}, headers=headers)

    def hiding_places(self):
        reply = {"m.relates_to": {"m.in_reply_to": {"event_id": "$0"}}}
        link = '<a class=mention href="https://a.example" href=b>b.example</a> pine<b>apple</b>'
        others = {"rel_type": "m.replace", "event_id": "$100"}
        quoting = {"body": "> <@bob:test> Bob's\n\n* new", "m.new_content": {"body": "new"}}
        quoting["formatted_body"] = "<mx-reply>Bob's</mx-reply>* new"
        edit = {"rel_type": "m.replace", "event_id": "$98"}
        both = edit | reply["m.relates_to"] | {"event_id": "$99"}
        pill = '<a href="https://matrix.to/#/@eve:b">{}</a> stop it'.format
        named = {"body": "Eve & co stop it", "formatted_body": pill("Eve &amp; co")}
        return [
            (named, "stop it"),
            (
                named | {"m.new_content": named, "m.relates_to": edit | {"event_id": "$97"}},
                "stop it",
            ),
            ({"body": "fool stop it", "formatted_body": pill("fool")}, "fool stop it"),
            ({"formatted_body": link}, "b.example pineapple [b.example](https://a.example)"),
            ({"body": "> <@bob:test> Bob's\n\nstop it", **reply}, "stop it"),
            (quoting | {"m.relates_to": edit}, "new"),
            ({"m.new_content": {"body": "> seen\n\nhi"}, "m.relates_to": both}, "> seen\n\nhi"),
            ({"type": "m.reaction", "m.relates_to": {"key": "a reaction"}}, "a reaction"),
            ({"type": "m.reaction", "m.relates_to": {"key": "👍"}}, None),
            ({"formatted_body": f"a&#{'9' * 4400};"}, "a\ufffd"),
            ({"body": "forged", "m.relates_to": others, "sender": "@eve:b"}, "forged", "@eve:b"),
            ({"body": "our own", "sender": BOT}, None),
        ]


def bearer(secret=SECRET):
    return {"Authorization": f"Bearer {secret}"}
