"""Stand-ins that speak as each platform does.

Each has the ends of the paths that `remove`, `mute` and `notify`, or None. Its `event` is by the
member 7, Ann, unless `admin` is set. `until` is the end of Ann's mute there. `hiding_places` gives
an event's fields, the text to be read from them or None, and its author if that is not Ann.
"""

SECRET = "a secret of some length"
BAD, FINE = "pineapple pizza", "see you at lunch"
