"""Comparing places, and taking one from a traceback."""

from types import TracebackType

from tapelab.vocabulary import Place


def place_key(place: Place) -> tuple[object, ...]:
    """Equal for equal places. Code objects will not do: those of two cells can be equal."""
    return tuple([frame if isinstance(frame, str) else (id(frame[0]), frame[1]) for frame in place])


def place_of(traceback: TracebackType | None) -> Place:
    place: Place = ()
    while traceback is not None:
        place = ((traceback.tb_frame.f_code, traceback.tb_lasti), *place)
        traceback = traceback.tb_next
    return place
