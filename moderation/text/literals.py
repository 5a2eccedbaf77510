"""Find the stretches of a post that are not prose: links, mentions, hashes and emoticon codes.

Their spelling is no disguise, so they are read as they are written.
"""

import re
from enum import StrEnum
from typing import NamedTuple

import regex


class LiteralKind(StrEnum):
    LINK = "link"
    EMAIL = "email"
    MENTION = "mention"
    CODE = "code"  # a hash, a colour, a serial number, a range (P1-P4) or an emoticon's number
    EMOTICON = "emoticon"
    DICE = "dice"  # 1d20+7
    NOTES = "notes"  # chords, or the answers to a quiz: C G Am F


class Literal(NamedTuple):
    kind: LiteralKind
    start: int
    end: int
    host: tuple[int, int] | None  # where a link's host stands


# With no scheme and no path, only a usual ending tells an address from a missing space.
_ENDINGS = (
    "com|net|org|edu|gov|info|biz|io|gg|tv|cc|cn|tw|hk|ru|uk|de|fr|jp|eu|me|co|xyz|top|vip|app|dev"
    "|site|online|shop|club|link|icu|cyou|asia"
)
# QQ sends its built-in faces as text.
_QQ_FACES = (
    "微笑|撇嘴|发呆|得意|流泪|害羞|大哭|尴尬|发怒|调皮|呲牙|惊讶|难过|抓狂|偷笑|可爱|白眼|流汗|憨笑"
    "|疑问|再见|擦汗|抠鼻|鼓掌|坏笑|鄙视|委屈|阴险|亲亲|可怜|玫瑰|爱心|心碎|拥抱|握手|抱拳|斜眼笑"
    "|泪奔|无奈|托腮|卖萌|喷血|惊喜|笑哭|捂脸|汪汪|比心|吃瓜|doge|敬礼|狂笑|摸鱼|辣眼睛|呵呵哒"
)
# Each alternative starts only at the edge of a word and is bounded, so the search is linear.
_LITERAL = regex.compile(
    r"""(?V1xi)
      (?<! [a-z0-9.+_\-] ) (?<email> [a-z0-9.+_\-]{1,64}+ @ (?: LABEL \. ){1,4} [a-z]{2,12} EDGE )
    | (?<link>
        (?: https?:// (?: www\. )? (?<host> LABEL (?: \. LABEL ){1,6} )
          | (?<! [a-z0-9.@*$!\-] ) (?! (?: [a-z0-9] \. ){3} )  # f.u.c.k.me is no address
            (?: www\. (?<host> LABEL (?: \. LABEL ){1,6} )
              | (?<host> (?: LABEL \. ){1,5} (?: (?: ENDINGS ) EDGE | [a-z]{2,6} (?= /\w ) ) ) ) )
        (?: :[0-9]{1,5} )? (?: [/?\#] [[!-~]--[<>"]]{0,2000} (?<! [.,!?)'] ) )? )
    | (?<! [a-z0-9@*$] ) (?<mention> @ (?: [a-z0-9_]{2,32}+ (?! [*$@] | ![a-z] )
                                         | [\p{Han}\w\-]{2,16}+ (?= [\s:：] | $ ) ) )
    | (?<code> \[em\] e[0-9]{1,8} \[/em\]
        | (?<! [a-z0-9] )
          (?: 0x [0-9a-f]{2,64}+ | [0-9a-f]{8} (?: -[0-9a-f]{4} ){4} [0-9a-f]{8}
            | (?= [a-f]{0,63}+ [0-9]{1,63}+ [a-f] ) [0-9a-f]{7,128}+
            | \# (?= [a-f]{0,5}+ [0-9] ) [0-9a-f]{6}
            | (?-i: (?<series> [A-Z]{1,2} ) [0-9]{1,3} - \g<series> [0-9]{1,3} )
            | (?-i: (?= [A-Z\-]{0,17}+ [0-9] ) (?= [0-9\-]{0,17}+ [A-Z] )
                    [A-Z0-9]{4,5} (?: - [A-Z0-9]{4,5} ){2,5} ) ) EDGE )
    | (?= [0-9d] ) (?<! [a-z0-9] )
      (?<dice> ROLL (?: [+*\-] (?: ROLL | [0-9]{1,3} | str|dex|con|int|wis|cha ) ){0,8}+ ) EDGE
      (?! [+*] | ![a-z] | \W{1,3} [b-hj-tv-z] EDGE )  # 1d10+ and 1d10.t spell a word
    | (?-i: (?= [A-G] ) (?<! [a-zA-Z0-9] | LONE \W{1,3} )  # no part of a longer run of letters
        (?<notes> CHORD (?: [\ ,/、|\-]{1,3} CHORD ){2,63} ) (?! [a-zA-Z0-9] | \W{1,3} LONE ) )
    | (?<emoticon> \[ (?: \p{Han}{2,5} | [a-z_]{2,12} ) \] | / (?: FACES ) )
    """.replace("LABEL", r"[a-z0-9\-]{1,63}+")
    .replace("ROLL", "[0-9]{0,2} d (?: 100 | 1[02] | 20 | [468] )")
    .replace("CHORD", r"[A-G] [\#b]? (?: maj7 | m7? | 7 | sus[24] )?")
    .replace("LONE", "(?<! [a-zA-Z0-9] ) [a-zA-Z0-9] (?! [a-zA-Z0-9] )")
    .replace("EDGE", "(?! [a-z0-9] )")
    .replace("ENDINGS", _ENDINGS)
    .replace("FACES", _QQ_FACES)
)
# A search is several times as fast if it starts with one set of characters, and then looks back.
_HINT = re.compile(
    r"(?x) [@/\[\#.0-9-] (?: (?<= [@/\[\#] ) | (?<= [A-Z0-9]- ) | (?<= \. ) [a-zA-Z0-9]"
    r"| (?<= [0-9] ) [a-fA-Fx] | (?<= [a-fA-F][0-9] ) )"
)
_NOTES_HINT = re.compile(r"[A-G][a-z247]{0,5}[ ,、|\-]{1,3}[A-G](?![ac-ln-rt-z])")


def find_literals(text: str) -> list[Literal]:
    if not (_HINT.search(text) or _NOTES_HINT.search(text)):
        return []
    return [
        Literal(kind, *match.span(), match.span("host") if kind is LiteralKind.LINK else None)
        for match in _LITERAL.finditer(text)
        for kind in LiteralKind
        if match[kind]
    ]
