"""One game of alternating offers on a drawn domain, refereed by NegMAS."""

import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from traceback import walk_tb
from typing import Any, NamedTuple, NoReturn

from negmas import ResponseType, SAOCallNegotiator, SAOMechanism, SAONegotiator, SAOResponse, SAOState, make_issue
from negmas.helpers.rand import seed_all
from negmas.preferences import LinearAdditiveUtilityFunction, TableFun

from benchmarks.anac_domains import Domain, Outcome, Profile
from negotiation import Act, Negotiator

# Some peers search in a loop that may never end. A whole game mostly takes under a tenth of a second.
_MOST_CPU_SECONDS = 10.0
_LAST_MOMENT = 0.9999


class Result(NamedTuple):
    """How a game ended. With a `fault`, the seat `at_fault` crashed, hung or broke the protocol."""

    deal: Outcome | None
    fault: str | None = None
    at_fault: int | None = None


class _Fault(BaseException):
    """An end to a game. It is no `Exception`, since NegMAS swallows one and asks the player again."""


class Ours(SAOCallNegotiator):
    """A `Negotiator` as one of NegMAS's."""

    def __init__(self, agent: Negotiator) -> None:
        super().__init__()
        self._agent = agent

    def __call__(self, state: SAOState, dest: str | None = None) -> SAOResponse:
        issues, offer = [each.name for each in self.nmi.issues], state.current_offer
        try:
            act = self._agent.answer(Act("offer", dict(zip(issues, offer, strict=True))) if offer else None)
        except Exception as error:
            raise _Fault(repr(error)) from error
        if act.kind == "accept":
            return SAOResponse(ResponseType.ACCEPT_OFFER, offer)
        if act.kind == "offer":
            return SAOResponse(ResponseType.REJECT_OFFER, tuple(act.terms[each] for each in issues))
        if not self._agent.is_over:
            raise _Fault("it only talked")
        return SAOResponse(ResponseType.END_NEGOTIATION, None)


class _Mechanism(SAOMechanism):
    """NegMAS's alternating offers, with a clock that all but reaches 1 in the last round.

    NegMAS's own stops a round short, at 0.91 of 10 rounds. The winners were written for thousands of rounds, and keep
    their last concessions for after 0.99, so on that clock they would not see the deadline come.
    """

    def state_for(self, negotiator: SAONegotiator) -> SAOState:
        state = super().state_for(negotiator)
        state.relative_time = _LAST_MOMENT * min(1.0, (state.step + 1) / self.n_steps)
        return state


def _utility_function(profile: Profile, outcome_space: Any) -> LinearAdditiveUtilityFunction:
    function = LinearAdditiveUtilityFunction(
        [TableFun(each) for each in profile.values.values()],
        list(profile.weights.values()),
        outcome_space=outcome_space,
        reserved_value=profile.reservation,
    )
    # The peers ask for the same outcomes' utilities many times over.
    function.eval = cache(function.eval)
    return function


def played(
    domain: Domain, profiles: Sequence[Profile], players: Sequence[Callable[[], SAONegotiator]], rounds: int, seed: int
) -> tuple[Result, list[Outcome]]:
    """Plays a game, and returns its result and its offers. `profiles` and `players` are in the order of the seats."""
    seed_all(seed)
    issues = [make_issue(options, name) for name, options in domain.issues.items()]
    mechanism, seated = _Mechanism(issues=issues, n_steps=rounds, check_offers=True), [each() for each in players]
    for player, profile in zip(seated, profiles, strict=True):
        mechanism.add(player, ufun=_utility_function(profile, mechanism.outcome_space))
    try:
        with _cpu_limit():
            mechanism.run()
    except (Exception, _Fault) as error:
        callers = (frame.f_locals.get("self") for frame, _ in walk_tb(error.__traceback__))
        if not (seats := [seat for each in callers for seat in (0, 1) if each is seated[seat]]):
            raise
        return Result(None, repr(error), seats[0]), mechanism.offers
    offers = mechanism.offers
    # Ours may leave. The peers have no such act, so theirs was an invalid offer, or an acceptance of nothing.
    if mechanism.state.broken and not isinstance(seated[mover := len(offers) % 2], Ours):
        return Result(None, "no valid move", mover), offers
    return Result(mechanism.agreement), offers


@contextmanager
def _cpu_limit() -> Iterator[None]:
    """NegMAS's own time limits would change the players' clock, or leave a hung thread running."""

    def expire(*_: object) -> NoReturn:
        raise _Fault(f"no end after {_MOST_CPU_SECONDS:g} CPU seconds")

    earlier = signal.signal(signal.SIGVTALRM, expire)
    signal.setitimer(signal.ITIMER_VIRTUAL, _MOST_CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, earlier)
