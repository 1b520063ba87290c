"""What a running %%tape cell would send to the lab extension."""

import json
import math

from tapelab.jupyter import cell
from tapelab.jupyter.progress import reporter


def listen(monkeypatch, at_every_step=True):
    """The list that the messages go to."""
    sent = []

    def send(message):
        sent.append(json.loads(json.dumps(message, allow_nan=False)))

    monkeypatch.setattr(cell, "sender", lambda shell: send)
    if at_every_step:
        monkeypatch.setattr(reporter, "_QUIET_SECONDS", -1)
        monkeypatch.setattr(reporter, "_SECONDS_BETWEEN_LOOKS", 0)
        monkeypatch.setattr(reporter, "_SHARE_OF_TIME", math.inf)
    return sent


def alerts_in(sent):
    """Each text, with the number of steps that had been drawn when it was first sent."""
    first = {}
    for message in sent:
        for alert in message.get("alerts", ()):
            first.setdefault(alert["text"], int(message["loops"][0]["rounds"].split()[-1]))
    return first
