"""Seeded model-written chat, plain and disguised, and random policies to judge it by."""

from moderation import Category
from moderation.domain.posts import Submission
from moderation.text.respell import respell

LINES = [
    "see you at lunch",
    "that was a dumb move",
    "you stupid idiot",
    "what a silly goose you are",
    "this map is so fucking dark",
    "shut up already",
    "pineapple pizza is a crime",
    "i will find you and hurt you",
    "cheap followers for sale, message me",
    "we played Stupid Idiot all night",
    "nobody asked, go away",
    "明天一起吃饭吧",
    "你这个傻*逼",
    "牛逼啊兄弟",
    "来一份菠*萝披薩",
    "你是不是有点笨",
    "加我微信领红包",
    "",
]
PLACES = [("", ""), ("games", "lobby"), ("games", "kids"), ("books", "")]
AUTHORS = [None, "ann", "bob", "announcer"]
_PHRASES = ["pineapple", "菠萝披萨", "stupid idiot", "go away", "lunch"]


def posts(rng, count):
    def line():
        words = rng.choice(LINES).split(" ")
        return " ".join(
            respell(w, rng) if w.isascii() and w.isalpha() and rng.random() < 0.25 else w
            for w in words
        )

    return [
        Submission(
            text=line(),
            community=community,
            channel=channel,
            author=rng.choice(AUTHORS),
            external_id=str(number),
        )
        for number, (community, channel) in enumerate(rng.choices(PLACES, k=count))
    ]


def policy(rng):
    """The values of `[policy]`."""

    def thresholds():
        review, block = sorted(round(rng.uniform(0.05, 1), 2) for _ in range(2))
        return {
            "review": rng.choice([review, review, "never"]),
            "block": rng.choice([block, "never"]),
        }

    def local():
        return {
            "thresholds": {name.value: thresholds() for name in Category if rng.random() < 0.5},
            "denied_phrases": rng.sample(_PHRASES, rng.choice([0, 0, 1])),
            "allowed_phrases": rng.sample(_PHRASES, rng.choice([0, 0, 1])),
            "exempt_authors": rng.choice([[], ["announcer"]]),
            "sample": rng.choice([0, 0.3]),
        }

    vote = {
        "enabled": rng.random() < 0.85,
        "doubt": rng.choice([0.1, 0.45]),
        "disguise_odds": {"en": rng.choice([1, 8, 50]), "zh": rng.choice([1, 4])},
        "budget": rng.choice([5, 15]),
    }
    games = local() | {"channels": {"kids": local()}}
    return local() | {"vote": vote, "communities": {"games": games}}
