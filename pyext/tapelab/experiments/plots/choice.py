"""All the plots of one copy, with the evidence for its findings first."""

import contextlib
from collections.abc import Collection

import numpy as np

from tapelab.experiments.plots.along_the_update import along_the_update
from tapelab.experiments.plots.losses import against_a_constant
from tapelab.experiments.plots.plot import Plot
from tapelab.experiments.step.step_copy import StepCopy
from tapelab.experiments.training.standing import standing
from tapelab.trace.values import CannotReplay

_SECONDS = 0.5


def plots_of(copy: StepCopy, found: Collection[str]) -> list[Plot]:
    """`found` are the kinds that were reported."""
    run = standing(copy)
    plots: list[Plot | None] = [run.losses and against_a_constant(run.losses, run.trials)]
    # It is drawn when the findings are settled and in time of its own, so it cannot change them.
    copy.allowance.renew(_SECONDS)
    with contextlib.suppress(CannotReplay), np.errstate(all="ignore"):
        plots.append(along_the_update(copy))
    return sorted([*filter(None, plots), *copy.plots], key=lambda p: not {*p.kinds} & {*found})
