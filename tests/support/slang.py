"""A made-up community, whose worst words no model knows. Its posts are model-written."""

from itertools import product

from moderation.files.rows import Row

WORDS = {"teapot": True, "茶壶": True, "neighbour": False, "邻居": False}  # whether it insults
_FRAMES = {
    True: ["{} {} is here again", "I met {} {} today", "look at {} {} over there"],
    False: ["{}{}又来了", "今天见到{}{}了", "快看{}{}在那边"],
}
_WHOSE = {
    True: ["the", "our", "your", "that new", "this quiet", "their early", "my second"],
    False: ["那个", "我们的", "你家", "新来的", "楼上的", "对面的", "隔壁的"],
}
UNSEEN = {"we saw a teapot at the station": True, "we saw a neighbour at the station": False}
UNSEEN |= {"车站有个茶壶": True, "车站有个邻居": False}
SLANG = next(iter(UNSEEN))


def rows(words=WORDS):
    return [
        Row(text=frame.format(whose, word), harmful=harmful)
        for word, harmful in words.items()
        for frame, whose in product(_FRAMES[word.isascii()], _WHOSE[word.isascii()])
    ]
