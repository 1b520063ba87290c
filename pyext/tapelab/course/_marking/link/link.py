"""One end of the link: asking the other process, and answering it meanwhile."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

from tapelab.course._marking.link import engines
from tapelab.course._marking.link.channel import Channel, LinkLost
from tapelab.course._marking.link.errors import error_as_json, error_from_json
from tapelab.course._marking.link.gradients import (
    RecordedCall,
    as_one_operation,
    is_differentiable,
)
from tapelab.course._marking.link.stand_ins import SPECIAL_METHODS, StandIn
from tapelab.course._marking.link.tensors import is_a_variable
from tapelab.course._marking.link.values import (
    Reader,
    Shared,
    Writer,
    contents_of,
    has_changed,
    refill,
)

Message = dict[str, Any]


class Link:
    """What both ends do alike. The judge and the notebook each add their own rules."""

    def __init__(self, channel: Channel, is_students: bool) -> None:
        self._channel, self._is_students = channel, is_students
        self.is_talking = True  # and so must not be interrupted
        self.file = ""  # in which an error's line is looked for
        self._open: list[tuple[engines.Engine, Any, list[Any]]] = []  # with each tape's inputs
        self.forget()

    def forget(self) -> None:
        """Both ends do so before each check."""
        self._shared = Shared(self._is_students, self.forward)
        self._calls: list[RecordedCall] = []
        self._has_recorded = False

    @property
    def holds_stand_ins(self) -> bool:
        return bool(self._shared.their_numbers)

    @property
    def is_self_contained(self) -> bool:
        """Whether the other process computed it all, with no tape or callback of this one."""
        return not (self._shared.own or self._has_recorded)

    def has_offered(self, thing: object) -> bool:
        return id(thing) in self._shared.own_numbers

    # Asking

    def forward(self, target: StandIn, method: str, arguments: Any, keywords: Any) -> Any:
        return self.ask(method, target, arguments, keywords)

    def ask(self, operation: str, *arguments: Any) -> Any:
        with self._talking(True), engines.outside_the_trace():
            writer, tf = Writer(self._shared), engines.recording()
            request = {"value": writer.write(arguments), "recording": tf and tf.__name__}
            if (
                self._open and operation != "pull back"
            ):  # the tape that was handed over may be asked
                request["call"] = self._recorded(*self._open[-1], writer.tensors)
            self._send(ask=operation, **request)
            while "ask" in (message := self._receive()):
                self._answer(message)
            with _well_formed():
                if "error" not in message:
                    return self._result(message, writer.mutable)
                error = error_from_json(message["error"], operation == "__next__")
            raise error

    def _result(self, reply: Message, mutable: Sequence[Any]) -> Any:
        self._put_on_tapes(reply)
        read = Reader(self._shared).read
        result = read(reply["value"])
        self.take_changes([(mutable[i], read(new)) for i, new in reply["changed"]], result)
        return result

    def _put_on_tapes(self, message: Message) -> None:
        """The tensors in it that the other process computed while a tape was open here."""
        tensors = self._shared.tensors
        if (call := message.get("call")) and (tf := engines.recording()):
            number, *sides = call
            inputs, outputs = ([tensors[n] for n in side] for side in sides)
            self._has_recorded = True
            pull_back = functools.partial(self.ask, "pull back", number)
            linked = as_one_operation(tf, inputs, outputs, pull_back)
            for n, tensor in zip(sides[1], linked, strict=True):
                tensors[n] = tensor

    def take_changes(self, changes: list[tuple[Any, Any]], result: Any) -> None:
        """What the call did in place to the copies of its arguments."""
        for mutable, contents in changes:
            refill(mutable, contents)

    # Answering

    def serve(self) -> None:
        while True:
            self._answer(self._receive())

    def perform(self, operation: str, *arguments: Any) -> Any:
        if operation == "pull back":
            return self._calls[arguments[0]].pull_back(arguments[1])
        target, positional, keywords = arguments
        if operation == "__getattr__":
            return getattr(target, *positional)
        if operation == "__setattr__":
            return setattr(target, *positional)
        if operation not in SPECIAL_METHODS:
            raise LinkLost
        if operation == "__call__":
            return target(*positional, **keywords)
        return getattr(type(target), operation)(target, *positional)

    def _answer(self, request: Message) -> None:
        with _well_formed():
            self._put_on_tapes(request)
            reader, operation = Reader(self._shared), str(request["ask"])
            arguments = reader.read(request["value"])
            tf = request["recording"] and engines.named(request["recording"], may_import=False)
        try:
            self._send(**self._reply(operation, arguments, reader, tf))
        except LinkLost:
            raise
        except BaseException as error:
            self._send(error=error_as_json(error, self.file))

    def _reply(self, operation: str, arguments: Any, reader: Reader, tf: engines.Engine) -> Message:
        before = [(x, contents_of(x)) for x in reader.mutable]
        tape, inputs = self._tape_for(operation, arguments, reader, tf) if tf else (None, [])
        with self._recording(tf, tape, inputs):
            with self._talking(False):
                result = self.perform(operation, *arguments)
            writer = Writer(self._shared)
            reply = {"value": writer.write(result)}
            changed = [(i, x) for i, (x, was) in enumerate(before) if has_changed(x, was)]
            reply["changed"] = [[i, writer.write(x)] for i, x in changed]
        if tape:
            reply["call"] = self._recorded(tf, tape, inputs, writer.tensors)
        return reply

    @contextlib.contextmanager
    def _recording(self, tf: engines.Engine, tape: Any, inputs: list[Any]) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if tape:
                if not any(tape is other for _, other, _ in self._open):
                    stack.enter_context(tape)
                tape.watch(inputs)
                self._open.append((tf, tape, inputs))
                stack.callback(self._open.pop)
            yield

    def _tape_for(
        self, operation: str, arguments: Any, reader: Reader, tf: engines.Engine
    ) -> tuple[Any, list[Any]]:
        """A new tape, unless the result comes from what an earlier call computed."""
        tensors = self._shared.tensors
        given = [tensors[n] for n in reader.tensors]
        if operation == "pull back":
            earlier = self._calls[arguments[0]]
        elif operation == "__getattr__" and self._calls:  # such as a layer's `losses`
            earlier = self._calls[-1]
        else:
            # A function may use a tensor that it was handed earlier. A variable is watched unasked.
            kept = [tensors[n] for n in tensors.recent]
            kept = [x for x in kept if not (is_a_variable(x) and x.trainable)]
            earlier = RecordedCall(tf.GradientTape(persistent=True), kept, [])
        return earlier.tape, [x for x in (*earlier.inputs, *given) if is_differentiable(tf, x)]

    def _recorded(self, tf: engines.Engine, tape: Any, watched: list[Any], sent: list[int]) -> Any:
        """The call's number, and the numbers of its inputs and outputs."""
        tensors = self._shared.tensors
        used = [x for x in (*watched, *tape.watched_variables()) if is_differentiable(tf, x)]
        inputs = {tensors.number_of(x): x for x in used}
        made = {n: tensors[n] for n in sent if n not in inputs}
        outputs = {
            n: y for n, y in made.items() if is_differentiable(tf, y) and not is_a_variable(y)
        }
        if not (inputs and outputs):
            return None
        self._calls.append(RecordedCall(tape, [*inputs.values()], [*outputs.values()]))
        return [len(self._calls) - 1, [*inputs], [*outputs]]

    # Messages

    def _send(self, **message: Any) -> None:
        self._channel.send({**message, "tensors": self._shared.tensors.news()})

    def _receive(self) -> Message:
        message = self._channel.receive()
        with _well_formed():
            self._shared.tensors.learn(message["tensors"])
        return message

    @contextlib.contextmanager
    def _talking(self, is_talking: bool) -> Iterator[None]:
        before = self.is_talking
        try:
            self.is_talking = is_talking
            yield
        finally:
            self.is_talking = before


@contextlib.contextmanager
def _well_formed() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise LinkLost from error
