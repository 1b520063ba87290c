"""Every batch of a `fit` is the same one, so the model sees only those examples.

Usually a generator starts again on each turn. It is a problem if the validation loss is far above
the training loss, and otherwise a note, since you may be fitting one batch on purpose.

Faulty:
    x = tf.random.normal([64, 3], seed=0)
    data = tf.data.Dataset.from_tensor_slices((x, x)).batch(8).take(1).repeat(8)
    model = tf.keras.Sequential([tf.keras.layers.Dense(3)])
    model.compile("adam", "mse")
    model.fit(data, verbose=0)  # <-

Sound:
    x = tf.random.normal([64, 3], seed=0)
    data = tf.data.Dataset.from_tensor_slices((x, x)).batch(8)
    model = tf.keras.Sequential([tf.keras.layers.Dense(3)])
    model.compile("adam", "mse")
    model.fit(data, verbose=0)
"""

from collections.abc import Iterator

import numpy as np

from tapelab.rules import Finding, TrainingLoop, at, rule
from tapelab.trace.numbers import figure

_FEWEST = 5  # batches in an epoch
_FAR_ABOVE = 3  # times. Ordinary overfitting seldom parts the two losses by more


@rule("repeated-batch")
def check(loop: TrainingLoop) -> Iterator[Finding]:
    history = loop.history
    per_epoch = 1 + max((point.batch or 0 for point in history.points), default=0)
    if per_epoch < _FEWEST or len(history.batches) < _FEWEST:
        return
    first, *others = history.batches
    has_examples = any(x.ndim and (x != x[:1]).any() for x in first)  # and not only placeholders
    if not has_examples or not all(all(map(np.array_equal, first, batch)) for batch in others):
        return
    site, logs = loop.first.index.site(history.fit_at), history.epochs[-1] if history.epochs else {}
    loss, validation = logs.get("loss", 0), logs.get("val_loss", 0)
    does_harm = validation > _FAR_ABOVE * loss > 0
    harm = f" The loss is {figure(loss)} on them, and {figure(validation)} on the validation data."
    yield Finding.at(
        site,
        f"an epoch on {at(site)} has {per_epoch:,} batches, but {len(others) + 1} that were "
        f"sampled from all over the run are the same {len(first[0]):,} examples."
        + harm
        * does_harm,
        "Check that the generator or the dataset moves on after each batch.",
        is_note=not does_harm,
    )
