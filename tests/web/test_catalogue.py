"""The console says nothing in English to someone who chose Chinese."""

import ast
import re

import pytest

from moderation.domain.errors import ConfigError
from moderation.domain.messages import Message, message_of, translated
from moderation.settings import parse_settings
from moderation.web.console.catalogue import translations
from scripts import messages

# Where an error is raised that the console can show.
SHOWN = [
    "web/console",
    "service/review",
    "service/accounts",
    "service/policy",
    "service/look_up.py",
]
SHOWN += ["domain/callers.py", "domain/policy.py"]


def test_every_message_is_translated_and_none_is_left_over():
    wanted = messages.updated()
    assert messages.untranslated(wanted) == [], "run `python -m scripts.messages`, and translate"
    assert messages.as_text(wanted) == messages.CATALOGUE.read_text("utf-8")


def test_a_translation_names_only_values_that_its_message_has():
    for message in messages.stored():
        english = message.id[-1] if message.pluralizable else message.id
        chinese = message.string[0] if message.pluralizable else message.string
        if english:
            values = dict.fromkeys(re.findall(r"%\((\w+)\)", english), 0)
            assert "%(" not in chinese % values, english
            assert set(re.findall('[<>"]', chinese)) <= set(english), "it is printed unescaped"


def test_no_error_that_the_console_can_show_is_a_plain_string():
    paths = [messages.PACKAGE / each for each in SHOWN]
    plain = [
        f"{file.name}:{call.lineno}"
        for path in paths
        for file in (path.rglob("*.py") if path.is_dir() else [path])
        for call in ast.walk(ast.parse(file.read_text("utf-8")))
        if isinstance(call, ast.Call)
        and ast.unparse(call.func).endswith("Error")
        and any(isinstance(each, ast.Constant | ast.JoinedStr) for each in call.args[:1])
    ]
    assert plain == []


@pytest.mark.parametrize(
    ("policy", "chinese"),
    [
        ("thresholds.abuse.review = 7", "policy.thresholds.abuse.review：应为 0 到 1 之间的数字"),
        ("thresholds.abuse = {review = 0.9, block = 0.6}", "review（0.9）不应高于 block（0.6）"),
        ("sample = 2", "policy.sample：应小于或等于 1"),
        ("denied_phrases = 'one'", "policy.denied_phrases：应为列表"),
        ("strikes.mute = 1", "未知的键；此处可用：expire_days"),
        ("sample = = 1", "第 2 行第 10 列"),
    ],
)
def test_a_fault_in_a_policy_is_put_into_chinese_with_its_values(policy, chinese):
    with pytest.raises(ConfigError) as refused:
        parse_settings(f"[policy]\n{policy}", "file")
    assert chinese in translated(message_of(refused.value), translations("zh").gettext)


def test_a_users_own_words_are_never_translated():
    said = Message("no user is named %(name)s", name="Queue")
    assert said == "no user is named Queue"
    assert "Queue" in translated(said, translations("zh").gettext)
    assert translated("Queue", translations("zh").gettext) == "Queue"
