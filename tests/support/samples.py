"""Model-written posts that several tests share."""

from moderation import Category
from moderation.domain.policy import Policy

INSULT = "you st*pid 1diot"
CHINESE_INSULT = "你这个傻*逼"
HARMLESS = "see you at lunch"
CHINESE_HARMLESS = "明天一起吃饭吧"

# Under this policy a flagged post opens a case, however high it scores.
NEVER_BLOCK = Policy(thresholds={category: {"block": "never"} for category in Category})
