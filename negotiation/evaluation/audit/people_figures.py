"""Figures from sheets that people filled in. A dialogue counts once however many rated it; a blank is only counted."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, TypeVar

from negotiation.core.episode import Episode
from negotiation.evaluation.audit.agreement import spearman
from negotiation.evaluation.intervals import difference, estimate
from negotiation.evaluation.metrics import rating_of
from negotiation.tasks.corpora.sheets import Filled, Side

Answer = TypeVar("Answer")
Subject = TypeVar("Subject")


@dataclass(frozen=True)
class Pair:
    """One row of an A/B sheet: an episode as two agents played it, and the side on which `agent` is shown."""

    agent: str
    baseline: str
    index: int
    listing: str
    side: str


def correlate_ratings(
    rows: Sequence[Filled[tuple[str, int], float]], episodes: Mapping[tuple[str, int], Episode], aspect: str
) -> dict[str, Any]:
    """The raters' mean against the judge's mean over the dialogue's turns, which is what metrics.json averages."""
    ratings, blank = _answers(rows, aspect)
    metric = rating_of(aspect)
    by_judge = {key: mean for key in sorted(ratings) if (mean := metric.of(episodes[key])) is not None}
    people, judge = [fmean(ratings[key]) for key in by_judge], list(by_judge.values())
    listings = [episodes[key].listing for key in by_judge]
    return {
        "spearman": spearman(people, judge, listings),
        "people": estimate(people, listings),
        "judge": estimate(judge, listings),
        "answers": sum(map(len, ratings.values())),
        "blank": blank,
        "unrated_by_judge": len(ratings) - len(by_judge),
    }


def tally_choices(rows: Sequence[Filled[Pair, Side]], aspect: str) -> dict[str, Any]:
    """The shares of pairs that `agent` wins, ties and loses. Raters who disagree split their pair."""
    choices, blank = _answers(rows, aspect)
    pairs = sorted(choices, key=lambda pair: (pair.index, pair.side))
    listings = [pair.listing for pair in pairs]
    wins = [fmean(choice == pair.side for choice in choices[pair]) for pair in pairs]
    ties = [fmean(choice == "tie" for choice in choices[pair]) for pair in pairs]
    losses = [fmean(choice not in (pair.side, "tie") for choice in choices[pair]) for pair in pairs]
    margins = [win - loss for win, loss in zip(wins, losses, strict=True)]
    return {
        "win": estimate(wins, listings, proportion=True),
        "tie": estimate(ties, listings, proportion=True),
        "loss": estimate(losses, listings, proportion=True),
        "margin": difference(margins, listings, proportion=True),
        "answers": sum(map(len, choices.values())),
        "blank": blank,
    }


def _answers(rows: Sequence[Filled[Subject, Answer]], aspect: str) -> tuple[dict[Subject, list[Answer]], int]:
    """What was said of each subject, and how many rows said nothing."""
    answers: defaultdict[Subject, list[Answer]] = defaultdict(list)
    for row in rows:
        if (answer := row.answers.get(aspect)) is not None:
            answers[row.subject].append(answer)
    return dict(answers), len(rows) - sum(map(len, answers.values()))
