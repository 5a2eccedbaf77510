"""The ways in which a reading can relate to what was written."""

from enum import IntEnum

SHAPE_GRADES = 4


class Relation(IntEnum):
    NONE = 0
    KEEP = 1
    KEEP_NAME = 2
    DELETE = 3
    JOIN_TOUCHING = 4
    JOIN_SPACED = 5
    JOIN_OVER_SYMBOL = 6
    SLANG = 7
    PINYIN = 8
    INITIAL = 9
    MASKED = 10
    LEET = 11
    SAME_CONSONANTS = 12
    EDITS = 13  # plus the distance between outlines, 0 to 2
    CHARACTER = 16  # plus SHAPE_GRADES * (0 other, 1 near, 2 same sound) + the grade of shape


RELATIONS = 32  # a reading is stored as word id * RELATIONS + relation
