"""The ways of training an agent."""

from negotiation.methods.base import Method
from negotiation.methods.baselines.method import RESPONDERS
from negotiation.methods.dmna.method import Dmna
from negotiation.methods.prodsp.method import PPDPP, PRODSP, T5, TRIP
from negotiation.methods.warmup.method import WARMUP, JointBaseline

__all__ = ["METHODS", "Method"]

METHODS: dict[str, Method] = {
    "warmed": WARMUP,
    "joint": JointBaseline(),
    "tuned": Dmna(),
    "prodsp-no-ppo": T5,
    "prodsp": PRODSP,
    "ppdpp": PPDPP,
    "trip": TRIP,
    **RESPONDERS,
}
"""By the name that a design's `writer` or `plan` gives the output, in the order in which they are trained."""
