"""Random tests repeat themselves, unless LAKEWAKE_SEED=n starts them from another seed."""

import os
import random

FIRST_SEED = int(os.environ.get("LAKEWAKE_SEED", 0))


def seeded(name):
    return random.Random(f"{name} {FIRST_SEED}" if FIRST_SEED else name)
