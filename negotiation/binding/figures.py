"""How a decider is shown the figures of the table."""

from negotiation.deals.menu import Figures

_NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


def in_points(figures: Figures) -> dict[str, object]:
    """For a prompt: whole points, of which the range has 100. An offer beyond the limit is never shown as 0."""

    def points(share: float | None) -> int | None:
        return None if share is None else min(-1, round(100 * share)) if share < 0 else round(100 * share)

    shares = {name: points(getattr(figures, name)) for name in ("room", "own", "conceded", "theirs")}
    return figures._asdict() | shares | {"moves": [round(100 * each) for each in figures.moves]}


def in_words(figures: Figures) -> str:
    """For a language model that is to learn its moves, such as "five three minus one stalled": the turns left, its own
    offer and theirs in tenths of the range, and whether they last moved. From digits, a small one learns only a
    constant move."""
    words = [_word(figures.max_turns - figures.turn), _tenths(figures.room if figures.own is None else figures.own)]
    if figures.theirs is not None:
        words.append(_tenths(figures.theirs))
    if figures.moves:
        words.append("moving" if round(100 * figures.moves[0]) > 0 else "stalled")
    return " ".join(words)


def _tenths(share: float) -> str:
    return _word(round(10 * share)) if share >= 0 else f"minus {_word(max(1, round(-10 * share)))}"


def _word(number: int) -> str:
    return _NUMBERS[number] if number < len(_NUMBERS) else "many"
