"""ICL-AIF: after each dialogue a coach gives suggestions, and the latest go into the prompt of the next."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from negotiation.agents.actor import Guidance
from negotiation.agents.guidance import Adviser
from negotiation.core.dialogue import Dialogue
from negotiation.core.episode import Episode
from negotiation.tasks import Task

_SUGGESTIONS, _REMEMBERED = 3, 20
_BULLET = re.compile(r"\s*(?:\d+[.)]|[-*•])\s+")


@dataclass(frozen=True)
class Coached:
    task: Task
    lessons: Sequence[str]

    async def guide(self, dialogue: Dialogue, seed: int) -> Guidance:
        return Guidance(self.task.prompt("advised", advice=self.lessons) if self.lessons else "")


async def lessons_after(episode: Episode, lessons: Sequence[str], coach: Adviser, seed: int) -> list[str]:
    if not episode.turns:
        return list(lessons)
    task = coach.task
    question = task.prompt("coach", success=episode.success, count=_SUGGESTIONS)
    said = task.view(episode.dialogues(task.agent, task.counterpart)[-1], task.agent)
    answer = await coach.ask(coach.briefed(said, question), seed, _SUGGESTIONS)
    lines = [line for line in answer.splitlines() if line.strip()]
    # Where there is a list, the other lines only introduce it.
    listed = [line[bullet.end() :] for line in lines if (bullet := _BULLET.match(line))] or lines
    return [*lessons, *(line.strip() for line in listed[:_SUGGESTIONS])][-_REMEMBERED:]
