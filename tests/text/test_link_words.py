"""What is judged of a link whose words name another address."""

from moderation.domain.chat_text import link_target

TARGET = "https://a.example"


def test_invisible_signs_in_the_words_hide_no_address():
    padded = "\u200b" * 500 + "b.exam\u2060ple"
    assert link_target(padded, TARGET) == f"[b.example]({TARGET})"


def test_long_words_are_not_judged_twice_but_keep_their_host():
    judged = link_target("b.example/" + "x" * 4000, TARGET)
    assert (judged.startswith("[b.example/"), judged.endswith(f"]({TARGET})")) == (True, True)
    assert len(judged) < 300
