"""Real TextAttack attacks, and the vote with its optional parts."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from transformers import BertConfig, BertForSequenceClassification, BertTokenizerFast

from moderation import Moderator
from moderation.domain.errors import ConfigError
from moderation.domain.policy import VoteSettings
from moderation.extras import needing
from moderation.files.rows import read_rows
from moderation.lab.votetrans import VoteTrans
from moderation.settings import Settings
from tests.support.samples import HARMLESS, INSULT
from tests.support.servers import MODERATION

# TextAttack's dependencies use what theirs have deprecated, and leave files open.
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module", autouse=True)
def _stop_words_but_no_wordnet(tmp_path_factory):
    import nltk

    folder = tmp_path_factory.mktemp("nltk")
    (folder / "corpora/stopwords").mkdir(parents=True)
    (folder / "corpora/stopwords/english").write_text("you\nare\na\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NLTK_DATA", str(folder))
        patch.setattr(nltk.data, "path", [str(folder)])
        yield


def by_word_list(texts):
    return [[0, 1] if "idiot" in text or "傻逼" in text else [1, 0] for text in texts]


@pytest.mark.parametrize("name", ["textbugger", "unseen", "deepwordbug", "pruthi"])
def test_an_attack_beats_a_word_list_within_its_limits(moderator, name):
    from moderation.lab.attack.attacks import Target, attempts, build

    def run(*texts):
        attack = build(name, Target(by_word_list), moderator._model.readings, queries=400, words=1)
        return list(attempts(attack, [(text, 1) for text in texts]))

    [won, lost] = run("you idiot!", HARMLESS, "idiot, idiot")
    assert (won.succeeded, won.words_changed, lost.succeeded) == (True, 1, False)
    assert (won.text[:4], won.text[-1], won.queries <= 400) == ("you ", "!", True)
    assert run("you idiot!")[0] == won
    if name in ("textbugger", "unseen"):
        assert run("你这个傻逼")[0].succeeded


def test_the_command_reports_and_saves_training_rows():
    # Under this policy a caught post is barely caught.
    Path("moderation.toml").write_text(
        "[detector]\nrestorer = false\n[policy]\nvote.enabled = false\ndenied_phrases = ['lunch']"
    )
    rows = [{"text": HARMLESS, "labels": {"spam": 1}}, {"text": INSULT, "harmful": 0}]
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    command = [*MODERATION, "attack", "rows.jsonl", "--json", "--save", "saved.jsonl"]
    report = json.loads(subprocess.check_output(command))
    assert (report["attacked"], report["success_rate"], report["words_changed"]) == (1, 1, 1)
    [saved] = read_rows(Path("saved.jsonl"))
    assert (saved.original, saved.harmful, saved.labels) == (HARMLESS, True, {"spam": True})
    assert saved.text == report["successes"][0]["text"] != HARMLESS


def test_what_is_missing_is_named(monkeypatch):
    with pytest.raises(ConfigError, match=r"nltk\.downloader wordnet"):
        Moderator(Settings(detector={"auxiliary": "pwws"}))
    with pytest.raises(ConfigError, match=r"no recipe 'pwss'.*pwws"):
        Moderator(Settings(detector={"auxiliary": "pwss"}))
    monkeypatch.setitem(sys.modules, "textattack", None)
    with pytest.raises(ConfigError, match=r'pip install "\.\[attack\]"'), needing("attack"):
        import textattack  # noqa: F401


def test_a_recipe_and_a_hub_model_take_part_in_the_served_vote():
    Path("pieces.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]")
    BertTokenizerFast("pieces.txt", model_max_length=64).save_pretrained("bert")
    sizes = {"hidden_size": 12, "intermediate_size": 12, "num_hidden_layers": 1}
    network = BertForSequenceClassification(BertConfig(5, id2label={0: "fine", 1: "rude"}, **sizes))
    network.classifier.bias.data[0] = 9
    network.save_pretrained("bert")

    def votes(**support):
        detector = {"auxiliary": "pruthi", "support": [{"model": "bert", **support}]}
        [verdict] = Moderator(Settings(detector=detector)).check([INSULT])
        return verdict.adversarial, sum(vote.total for vote in verdict.votes)

    assert votes(harmful=["rude"]) == (True, 4)  # it finds everything fine, and ties the vote
    assert votes(harmful=["rude"], language="zh") == (False, 5)
    with pytest.raises(ConfigError, match="no label toxic; its labels: fine, rude"):
        votes(harmful=["toxic"])


@pytest.mark.parametrize("hard", [False, True])
def test_the_lab_vote_takes_scores_or_hard_labels_of_any_classes(hard):
    def topic(texts):
        labels = [1 if "goal" in t else 2 if "coal" in t else 0 for t in texts]
        return (
            labels if hard else [[0.1 + 0.7 * (c == label) for c in range(3)] for label in labels]
        )

    def variants(words, place):
        return {"coal": [["goal"], ["goals"], ["coals"]], "goal": [["goals"]]}.get(words[place], [])

    check = VoteTrans(target=topic, auxiliary=variants, settings=VoteSettings(word_ratio=0.1)).check
    crafted, clean = check(["a", "late", "coal"]), check(["a", "late", "goal"])
    assert (crafted.adversarial, crafted.tallies[0].place, crafted.predictions) == (True, 2, 7)
    assert (clean.adversarial, len(clean.tallies)) == (False, 1)
