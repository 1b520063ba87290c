"""Sources that the tape was not following when they were used."""

from dataclasses import dataclass

from tapelab.analysis.call_context import CallContext
from tapelab.analysis.symptoms.symptom import Symptom
from tapelab.analysis.wording import at
from tapelab.source.program import Site
from tapelab.trace.values import Value


@dataclass(eq=False)
class Unwatched(Symptom):
    @property
    def made(self) -> Site | None:
        return self.context.index.origin(self.source)

    @property
    def made_on(self) -> str:
        return f" (made on {at(self.made)})" if self.made else ""

    @property
    def watch_call(self) -> str:
        return f"`{self.context.tape}.watch({self.context.names.symbol(self.source)})`"

    @property
    def how_to_watch(self) -> str:
        if self.context.call.tape.of_the_cell:
            return f"start the cell with `%%tape tape` and call {self.watch_call} before using it"
        return f"call {self.watch_call} at the top of the `with` block"


def is_unwatched(context: CallContext, source: Value, used_at: int) -> bool:
    history = context.history
    watches, watch = history.watches[source.id], history.watched.get(source.id)
    if source.id in history.followed and (watch is None or watches[0].time < used_at):
        return False
    # A tape watches a trainable variable whenever it reads it, so its watch is never late.
    variable = context.trace.variables.get(source.id)
    is_automatic = variable and variable.trainable and context.call.tape.watches_variables
    return not is_automatic or (bool(watches) and not watches[-1].automatic)
