"""What the routes' requests and answers have in common."""

from typing import Any, Literal

from fastapi import Request
from pydantic import BaseModel, ConfigDict

from negotiation.core.dialogue import Act, Fact
from negotiation.core.errors import UserError
from negotiation.core.protocols import Move
from negotiation.core.stored_form import as_stored
from negotiation.llm.client.probe import SCENARIO_REQUIRED
from negotiation.llm.engines.schema import ApiError, Shape, parsed
from negotiation.serving.conduct.confirmation import Question
from negotiation.serving.conduct.standing import Standing
from negotiation.serving.scene import Chosen, Scene, UnknownCase


class WireAct(BaseModel):
    model_config = ConfigDict(extra="forbid")

    kind: Literal["offer", "accept", "leave", "talk"]
    terms: dict[str, Any] | None = None
    asks: Literal["accept", "leave"] | None = None

    @property
    def act(self) -> Act:
        return Act(self.kind, self.terms or {})


class Naming(BaseModel):
    """A request that names its agent and its scenario."""

    model_config = ConfigDict(allow_inf_nan=False)

    model: str
    scenario: dict[str, Fact] | Literal["sample"] | None = None
    case: str | int | None = None

    def chosen(self, scene: Scene) -> Chosen:
        try:
            return scene.choose(self.scenario, None if self.case is None else str(self.case))
        except UnknownCase as error:
            raise ApiError(404, str(error), "case_not_found", "case") from error
        except UserError as error:
            code = None if self.scenario or self.case is not None else SCENARIO_REQUIRED
            raise ApiError(400, str(error), code, "scenario" if self.case is None else "case") from error


async def read_body(shape: type[Shape], request: Request, most: int) -> Shape:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > most:
            raise ApiError(413, f"A request can have {most:,} bytes at most.", "request_too_large")
    return parsed(shape, body or b"{}")


def act_on_the_wire(act: Act, asks: Question | None = None) -> dict[str, Any]:
    """A question is a `talk` that says what it `asks`. Terms that are offered back are an offer like any other."""
    return {"kind": act.kind, "terms": act.terms} | ({"asks": asks} if asks and act.kind == "talk" else {})


def deal_on_the_wire(standing: Standing) -> dict[str, Any]:
    return {"status": standing.status, "terms": standing.terms}


def details_of(move: Move) -> dict[str, Any]:
    return {name: part for name, part in as_stored(move).items() if name != "text"}
