"""What people write for a Han character, and between two."""

from collections import Counter, defaultdict

from moderation.detect.restore.readings import Readings
from moderation.detect.restore.relations import RELATIONS, SHAPE_GRADES, Relation
from moderation.text.words import is_han

FILLERS = [*"**..--__//~|·+=#@^、,。'`丶丨灬★☆●♥❤✨🌟🔥①→"]


def stand_ins(readings: Readings, counts: Counter[str]) -> dict[str, dict[str, dict[str, float]]]:
    """The table of readings turned round: character -> trick -> stand-in -> weight."""
    found: defaultdict[str, defaultdict[str, dict[str, float]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    named = {Relation.SLANG: "slang", Relation.PINYIN: "pinyin", Relation.INITIAL: "initial"}
    for written, row in readings.rows.items():
        for reading in filter(None, readings.table[row].tolist()):
            relation = reading % RELATIONS
            options = found[readings.word(reading)]
            if relation in named:
                options[named[relation]][written] = 1
                continue
            sound, shape = divmod(relation - Relation.CHARACTER, SHAPE_GRADES)
            if shape and sound:
                options["both"][written] = shape * (counts[written] + 1) ** 0.2
            elif shape > 1:
                options["shape"][written] = shape**3 * (counts[written] + 1) ** 0.2
            elif sound:
                # Keyboards offer common characters first.
                options["sound"][written] = sound**3 * (counts[written] + 0.3) ** 0.5
    for written, word in readings.joins.items():
        if is_han(written) and len(readings.vocabulary.words[word]) == 1:
            found[readings.vocabulary.words[word]]["split"][written] = 1
    return {word: dict(options) for word, options in found.items() if is_han(word)}
