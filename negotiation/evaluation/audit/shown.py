"""A run's episodes as raters are shown them."""

from dataclasses import dataclass
from typing import Self

from negotiation.config import Settings
from negotiation.core.episode import Episode
from negotiation.core.seeds import digest
from negotiation.evaluation.stage.stage import EvaluationResult
from negotiation.evaluation.stage.stored import read_episodes
from negotiation.runtime.store.folder import RunFolder
from negotiation.tasks import Task, load_task
from negotiation.tasks.chats import transcript


def code_for(*parts: object) -> str:
    # The letter keeps a spreadsheet from reading a digest such as 12e45 as a number.
    return f"k{digest(*parts)[:10]}"


@dataclass(frozen=True)
class Shown:
    """`episodes` is keyed by agent and index."""

    name: str
    task: Task
    episodes: dict[tuple[str, int], Episode]
    judge: str | None

    @classmethod
    def read(cls, folder: RunFolder, settings: Settings) -> Self:
        episodes = {(agent, row.index): row for agent, rows in read_episodes(folder).items() for row in rows}
        result = EvaluationResult.of(folder, "eval")
        # `out` alone is enough, since the run recorded its task. `task` is for a task file that has moved since.
        given = "task" in settings.model_fields_set and load_task(settings.task).spec.name == result.protocol.task
        task = load_task(settings.task if given else folder.manifest["settings"]["task"])
        task = task.played_by(result.protocol.agent_role.partition(" or ")[0])
        return cls(folder.name, task, episodes, result.protocol.judge if result.rated else None)

    @property
    def aspects(self) -> list[str]:
        return list(self.task.spec.quality)

    def with_turns(self, limit: int | None) -> dict[tuple[str, int], Episode]:
        """The episodes in which the agent said something, among the first `limit` of each agent."""
        return {key: row for key, row in self.episodes.items() if row.turns and (not limit or key[1] < limit)}

    def setting(self, episode: Episode) -> str:
        return self.task.fill(self.task.spec.setting, episode.opening.scenario, None)

    def dialogue(self, episode: Episode) -> str:
        task = self.task.played_by(episode.role or self.task.agent)
        return transcript(episode.dialogues(task.agent, task.counterpart)[-1].messages)

    def code(self, episode: Episode) -> str:
        """It depends on what was said, so that old ratings never attach to an episode that was played again."""
        return code_for(episode.agent, episode.index, self.dialogue(episode))
