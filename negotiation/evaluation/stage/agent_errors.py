"""Counts an error in a user's agent as a failed episode. Left out of the figures, its crashes would flatter it."""

from dataclasses import dataclass

import openai

from negotiation.agents.design import AgentDesign
from negotiation.core.dialogue import Dialogue
from negotiation.core.errors import ItemStopped, ServerFault, UserError, with_its_place
from negotiation.core.protocols import Agent, Move


@dataclass
class ErrorCatcher:
    """An agent whose errors end the episode, and are kept in `error`. Those of a built-in agent are bugs, and pass."""

    agent: Agent
    design: AgentDesign
    error: str | None = None

    async def act(self, dialogue: Dialogue, seed: int) -> Move:
        try:
            return await self.agent.act(dialogue, seed)
        except ServerFault as fault:
            if not (self.design.parts.server and _is_the_agents_answer(fault.__cause__)):
                raise
            self.error = str(fault)
        except (ItemStopped, UserError):
            raise
        except Exception as error:
            if not self.design.plugins:
                raise
            self.error = with_its_place(error)
        raise ItemStopped("agent_error")


def _is_the_agents_answer(cause: BaseException | None) -> bool:
    """A 500 says that the code behind the address raised, and `negotiate serve` names its agent's failures. Any other
    fault, such as a gateway's or a lost connection, may be the network's."""
    return isinstance(cause, openai.APIStatusError) and (
        cause.status_code == 500 or str(cause.code).startswith("agent_")
    )
