from pathlib import Path

from moderation import Moderator
from moderation.domain.policy import Policy
from moderation.service.erase import erase_author
from moderation.service.reports.dashboard import dashboard
from moderation.service.reports.metrics import service_metrics
from moderation.settings import Settings
from tests.support.acts import ANYWHERE, drain, send
from tests.support.bundles import keyword_bundle


def test_a_post_counts_once_by_its_latest_text_and_under_its_cause(database):
    policy = {"denied_phrases": ["lunch"]}
    moderator = Moderator(Settings(model=keyword_bundle(Path("nine")), policy=policy))
    for texts in (["you are silly"], ["see you", "damn it"], ["see you at lunch"]):
        send(database, *texts, external_id="edited")
        drain(database, moderator)
    send(database, "see you", "you idiot", "you are silly", external_id="edited at once")
    drain(database, moderator)
    board = dashboard(database, None, 2)
    assert list(map(sum, zip(*board.by_day.values(), strict=True))) == [0, 1, 1]
    assert board.by_category == {"denied-phrase": 1, "abuse": 1}
    assert service_metrics(database, ANYWHERE).actions == {"allow": 2, "review": 3, "block": 2}


def test_an_erased_evasion_counts_until_its_post_is_edited(database, moderator):
    def evasions():
        return sum(count for [count] in dashboard(database, None, 2).evasions.values())

    strict = moderator.under(Policy(denied_phrases=["idiot"], vote={"enabled": False}))
    for name, text in (("disguised", "you are an 1d10t"), ("plain", "you are an idiot")):
        send(database, text, external_id=name, author="ann")
    drain(database, strict)
    erase_author(database, "ann", None)
    for name, left in (("plain", 1), ("disguised", 0)):
        send(database, "see you at lunch", external_id=name, author="ann")
        drain(database, strict)
        assert evasions() == left
