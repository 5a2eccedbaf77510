"""Writing a policy back into a file that has comments."""

import tomllib

import pytest

from moderation.service.policy.toml import rewritten


def test_removing_a_table_keeps_the_comment_on_the_next():
    rest = "# Ann owns this bot.\n[connections.chat]\nplatform = 'telegram'\n"
    text = f"[policy]\nsample = 0.1\n\n[policy.rules.old]\nphrases = ['a']\n\n{rest}"
    assert rewritten(text, {"sample": 0.1}) == f"[policy]\nsample = 0.1\n\n{rest}"


@pytest.mark.parametrize("phrases", ["abc", "acb", "cab", "aab"])
def test_an_entry_keeps_its_comment_wherever_another_is_added(phrases):
    text = '[policy]\ndenied_phrases = [\n  "a", # why\n  "b",\n]\n'
    new = rewritten(text, {"denied_phrases": list(phrases)})
    assert tomllib.loads(new) == {"policy": {"denied_phrases": list(phrases)}}
    assert '"a", # why' in new


def test_a_new_key_stays_out_of_an_example_that_is_used_later():
    new = rewritten("[policy]\n#[policy.communities.games]\n", {"denied_phrases": ["a"]})
    assert tomllib.loads(new.replace("#", "")) == {
        "policy": {"denied_phrases": ["a"], "communities": {"games": {}}}
    }
