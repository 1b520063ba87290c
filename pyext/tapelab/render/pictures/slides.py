"""Pictures of single stages and iterations, as plain data, and picking those asked for."""

from dataclasses import dataclass, replace

from tapelab.render.pictures.dot import to_dot
from tapelab.render.pictures.drawing import Card, Drawing, Highlight


@dataclass(frozen=True)
class Slide:
    cards: list[int]  # for each node, a position among the deck's cards
    highlight: Highlight
    round: int | None  # of a folded loop


@dataclass(frozen=True)
class Deck:
    """The slides of one gradient call."""

    training_round: int | None  # if the call is in a training loop
    drawing: Drawing
    cards: list[Card]
    finished: Slide  # after both passes
    rounds: list[Slide]
    steps: list[Slide]

    def dot(self, slide: Slide) -> str:
        cards = [self.cards[i] for i in slide.cards]
        return to_dot(replace(self.drawing, cards=cards), slide.highlight)


def slides_as_dot(decks: list[Deck], step: int | str | None, round: int | None) -> list[str]:
    """The first deck is the one that the inspector opens on. `step` may name a whole pass."""
    if not decks:
        raise ValueError("No tape recorded anything, so there is no stage or iteration to save.")
    deck, finished = _in_round(decks, round)
    if step is None:
        return [deck.dot(finished)]
    if isinstance(step, str):
        return [deck.dot(slide) for slide in _pass(deck, step == "backward", finished.round)]
    if not 1 <= step <= len(deck.steps):
        raise ValueError(f"There is no stage {step}: they run from 1 to {len(deck.steps)}.")
    return [deck.dot(deck.steps[step - 1])]


def _in_round(decks: list[Deck], round: int | None) -> tuple[Deck, Slide]:
    """A step of the training loop if there is one, and else an iteration of a folded loop."""
    main = decks[0]
    if round is None:
        return main, main.finished
    if main.training_round is not None:
        kept = {deck.training_round or 0: deck for deck in decks}
        if round not in kept:
            listed = ", ".join(map(str, sorted(kept)))
            raise ValueError(f"Step {round} was not kept. These were: {listed}.")
        return kept[round], kept[round].finished
    rounds = {slide.round or 0: slide for slide in main.rounds}
    if len(rounds) < 2:
        raise ValueError("There is no loop here, so there is no iteration to save.")
    if round in rounds:
        return main, rounds[round]
    if 0 < round < max(rounds):
        nearest = min(rounds, key=lambda kept: abs(kept - round))
        raise ValueError(f"Iteration {round} of this long loop was not kept, but {nearest} was.")
    raise ValueError(f"There is no iteration {round} to save: the loop has {max(rounds)}.")


def _pass(deck: Deck, is_backward: bool, round: int | None) -> list[Slide]:
    """With captions of one height, so that the graph stays in place from slide to slide."""
    slides = [
        slide
        for slide in deck.steps
        if slide.highlight.is_backward == is_backward and round in (None, slide.round)
    ]
    if not slides:
        where = " in that iteration" if round else ""
        raise ValueError(f"The inspector has no stages of that pass{where}.")
    height = max(len(slide.highlight.caption) for slide in slides)
    return [_padded(slide, height) for slide in slides]


def _padded(slide: Slide, height: int) -> Slide:
    caption = (slide.highlight.caption + [""] * height)[:height]
    return replace(slide, highlight=replace(slide.highlight, caption=caption))
