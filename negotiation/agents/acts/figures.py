"""How a decider is shown the figures of the table."""

from negotiation.game.seats import Figures, in_points

_NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


def shown_in_points(figures: Figures) -> dict[str, object]:
    """For a prompt: the figures in whole points."""
    shares = {name: getattr(figures, name) for name in ("room", "own", "conceded", "theirs")}
    points = {name: None if share is None else in_points(share) for name, share in shares.items()}
    return figures._asdict() | points | {"moves": [round(100 * each) for each in figures.moves]}


def in_words(figures: Figures) -> str:
    """For a language model that is to learn its moves, such as "five three minus one stalled": the turns left, its own
    offer and theirs in tenths of the range, and whether they last moved. From digits, a small one learns only a
    constant move."""
    words = [_word(figures.max_turns - figures.turn), _tenths(figures.room if figures.own is None else figures.own)]
    if figures.theirs is not None:
        words.append(_tenths(figures.theirs))
    if figures.moves:
        words.append("moving" if round(100 * figures.moves[0]) > 0 else "stalled")
    return " ".join(words + ["last"] * figures.last_word)


def _tenths(share: float) -> str:
    return _word(round(10 * share)) if share >= 0 else f"minus {_word(max(1, round(-10 * share)))}"


def _word(number: int) -> str:
    return _NUMBERS[number] if number < len(_NUMBERS) else "many"
