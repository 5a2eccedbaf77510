"""Random contacts, addresses and codes, so that no one of them is telling by itself."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from random import Random
from string import ascii_letters, ascii_lowercase, digits, hexdigits

MATERIAL = Path(__file__).parents[2] / "material"
_CHEAP_ENDINGS = ("top", "top", "vip", "cc", "xyz", "me", "cn", "com", "com", "net", "icu", "shop")


@cache
def listed(name: str) -> list[str]:
    return (MATERIAL / name).read_text(encoding="utf-8").splitlines()


def _run(rng: Random, signs: str, least: int, most: int) -> str:
    return "".join(rng.choices(signs, k=rng.randint(least, most)))


def _messenger_id(rng: Random) -> str:
    letters = _run(rng, ascii_lowercase, 1, 5)
    tail = _run(rng, ascii_lowercase, 1, 2) if rng.random() < 0.2 else ""
    written = letters + _run(rng, digits, 3, 7) + tail
    return written.upper() if rng.random() < 0.4 else written


def _number(rng: Random) -> str:
    return _run(rng, digits[1:], 1, 1) + _run(rng, digits, 7, 9)


def _phone(rng: Random) -> str:
    shape = rng.choice(["13#########", "18#########", "###-###-####", "### #### ####", "########"])
    return "".join(rng.choice(digits) if sign == "#" else sign for sign in shape)


def _odd_site(rng: Random) -> str:
    if rng.random() < 0.07:
        return (
            f"https://{'.'.join(str(rng.randrange(1, 255)) for _ in range(4))}:{_number(rng)[:4]}"
        )
    name = _run(rng, ascii_lowercase + digits * 2, 4, 7)
    path = rng.choice(["", "", "", "", f"/{_run(rng, ascii_letters + digits, 3, 7)}"])
    return f"{rng.choice(['', '', '', 'www.', 'http://'])}{name}.{rng.choice(_CHEAP_ENDINGS)}{path}"


def _link(rng: Random) -> str:
    site = rng.choice(listed("sites.txt")).replace("*", _run(rng, ascii_letters + digits, 6, 12))
    return rng.choice(["https://", "https://", "https://www.", ""]) + site


def _invitation(rng: Random) -> str:
    site = rng.choice(["t.me/+", "t.me/", "discord.gg/", "discord.gg/"])
    return rng.choice(["https://", ""]) + site + _run(rng, ascii_letters + digits, 7, 16)


def _user(rng: Random) -> str:
    syllables = (rng.choice("bdjklmnrstvz") + rng.choice("aeiou") for _ in range(rng.randint(2, 3)))
    name = rng.choice(["".join(syllables), rng.choice(listed("names.txt"))])
    name += rng.choice(
        ["", "", "", _run(rng, digits, 1, 4), f"_{_run(rng, ascii_lowercase, 1, 4)}"]
    )
    return rng.choice([name, name.capitalize()])


def _code(rng: Random) -> str:
    serial = _run(rng, ascii_lowercase, 1, 3).upper() + rng.choice(["", "-"]) + _number(rng)[:4]
    return rng.choice([_run(rng, hexdigits[:16], 7, 12), f"0x{_number(rng)}", serial])


def _email(rng: Random) -> str:
    return f"{_user(rng)}@{rng.choice(['gmail.com', 'qq.com', '163.com', 'outlook.com'])}"


PLACEHOLDERS: dict[str, Callable[[Random], str]] = {
    "id": _messenger_id,
    "number": _number,
    "phone": _phone,
    "oddsite": _odd_site,
    "link": _link,
    "invite": _invitation,
    "user": _user,
    "code": _code,
    "email": _email,
}
