"""Changes to a program that must change none of its verdicts.

Each takes a `Program` and a seeded `random.Random`, and returns the changed `Program`.
"""

import random

from corpus.changes.layout import add_comments, reformat, wrap_in_a_function
from corpus.changes.names import rename
from corpus.changes.rows import add_a_row

# In the order in which they are applied. All but the last lose the program's comments.
CHANGES = (add_a_row, reformat, rename, wrap_in_a_function, add_comments)


def changed(program, changes=CHANGES, seed=0):
    """Each change draws from its own generator, so that it acts alike with or without the rest."""
    for change in changes:
        program = change(program, random.Random(f"{seed} {program.title} {change.__name__}"))
    return program
