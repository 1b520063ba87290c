"""What `tapelab grade` prints."""

import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from tapelab.course._grading.gradebook.filling import Filled
from tapelab.course._grading.outcome import Outcome

_MOST_LINES = 20  # of one list, all of which is in the summary
_RECENT = 20  # the pace is that of the last so many, since saved results take no time


class Progress:
    def __init__(self, count: int, jobs: int, seed: int, news: str) -> None:
        self._count, self._times = count, [time.monotonic()]
        if news:
            print(news)
        submissions = f"{count} submission{'s' * (count != 1)}"
        print(f"Marking {submissions}, {min(jobs, count)} at a time, with seed {seed}.", flush=True)

    def show(self, outcome: Outcome) -> None:
        self._times.append(time.monotonic())
        done, recent = len(self._times) - 1, self._times[-_RECENT - 1 :]
        minutes = round((self._count - done) * (recent[-1] - recent[0]) / _RECENT / 60)
        left = f", about {minutes} min left" if minutes and done >= _RECENT else ""
        marks = f"{outcome.total:g} of {outcome.out_of:g} ({outcome.result.status})"
        print(f"[{done}/{self._count}{left}] {outcome.student}: {marks}", flush=True)


def show_end(output: Path, outcomes: Sequence[Outcome], upload: Filled | None, seed: int) -> None:
    statuses = Counter(outcome.result.status for outcome in outcomes).most_common()
    print(f"\n{', '.join(f'{status}: {count}' for status, count in statuses)}")
    print(f"Wrote {output / 'marks.csv'}, {output / 'summary.html'} and the feedback.")
    if upload:
        print(f"Wrote {output / 'gradebook.csv'}. {upload.summary}")
        for heading, lines in upload.lists.items():
            print(f"{heading} ({len(lines)}):", *lines[:_MOST_LINES], sep="\n  ")
            if len(lines) > _MOST_LINES:
                print("  The summary lists the rest.")
    print(f"To repeat these inputs: --seed {seed}")
