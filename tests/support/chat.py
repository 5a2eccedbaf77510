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
    "join discord.gg/abc for free stuff",
    "gift at https://steamcommunlty.com/id",
    "you",
    "stupid",
    "",
]
PLACES = [("", ""), ("games", "lobby"), ("games", "kids"), ("books", "")]
AUTHORS = [None, "ann", "bob", "announcer"]
_PHRASES = ["pineapple", "菠萝披萨", "stupid idiot", "go away", "lunch"]
_LISTS = [{"phrases": ["follow*"]}, {"patterns": ["nobody .{0,9}ed"]}, {"domains": ["discord.gg"]}]
_CONDITIONS = [{}, {}, {"scores": {"abuse": 0.2}}, {"languages": ["zh"]}, {"has_link": True}]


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

    def rule():
        lists = rng.choice([{"phrases": rng.sample(_PHRASES, 2)}, *_LISTS])
        action = rng.choice(["allow", "mask", "review", "block"])
        if action == "allow":
            return lists | {"action": action}
        condition = rng.choice(_CONDITIONS)
        alone = condition and action != "mask" and rng.random() < 0.3
        return ({} if alone else lists) | condition | {"action": action}

    def rules(place):
        own = {f"{place}-{number}": rule() for number in range(rng.randrange(3))}
        return own | {
            "flood": {"copies": rng.choice([3, 5]), "seconds": 0},
            "retry": {"enabled": rng.random() < 0.7},
            "lookalike-link": {"enabled": rng.random() < 0.7},
        }

    def local(place):
        return {
            "thresholds": {name.value: thresholds() for name in Category if rng.random() < 0.5},
            "denied_phrases": rng.sample(_PHRASES, rng.choice([0, 0, 1])),
            "allowed_phrases": rng.sample(_PHRASES, rng.choice([0, 0, 1])),
            "exempt_authors": rng.choice([[], ["announcer"]]),
            "rules": rules(place),
            "sample": rng.choice([0, 0.3]),
        }

    vote = {
        "enabled": rng.random() < 0.85,
        "doubt": rng.choice([0.1, 0.45]),
        "disguise_odds": {"en": rng.choice([1, 8, 50]), "zh": rng.choice([1, 4])},
        "budget": rng.choice([5, 15]),
    }
    no_mutes = {"mute_minutes": []}  # a mute opens a case, which a backtest does not count
    games = local("games") | {"channels": {"kids": local("kids")}}
    return local("all") | {"vote": vote, "strikes": no_mutes, "communities": {"games": games}}
