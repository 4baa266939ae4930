"""One of an agent's dialogues to read, with the model's words even where the evaluation needed none."""

from negotiation.commands.resolve import resolve
from negotiation.config import Settings
from negotiation.config.recipes import with_values
from negotiation.core.episode import Episode
from negotiation.evaluation.stage.agent import AgentResult, table_of
from negotiation.evaluation.stage.cases import case_at
from negotiation.evaluation.stage.episode_job import EpisodeJob, EpisodeSpec
from negotiation.evaluation.stage.stage import Evaluation
from negotiation.llm.client.chat import connect
from negotiation.llm.client.endpoint import Endpoint
from negotiation.stages.data import stable_order
from negotiation.stages.endpoints import finish, serving
from negotiation.stages.workspace import Workspace


def record_a_dialogue(settings: Settings, agent: str, workspace: Workspace) -> None:
    """It goes into the agent's record, and into no figure."""
    folder = workspace.folder
    if AgentResult.of(folder, f"eval/{agent}").shown:
        return
    worded = {"agents": [agent], "wording": "model", "eval.quality": False}
    evaluation = Evaluation.of(resolve(with_values(settings, worded)))
    played = folder.shards(table_of(agent)).rows(["index", "success"])
    index = min(played, key=lambda row: (not row["success"], row["index"]), default={"index": 0})["index"]
    scenarios = stable_order(evaluation.data.split.scenarios, evaluation.eval_seed)
    case = case_at(agent, index, scenarios, evaluation.eval_seed, evaluation.split == "test")
    with serving(workspace, evaluation.called) as endpoints:
        episode = finish(_played(evaluation.job(folder), case, endpoints))
    task = evaluation.arena.task.seated(episode.opening.scenario)
    lines = [task.fill(task.spec.setting, episode.opening.scenario, None).strip()]
    for message in episode.dialogues(task.agent, task.counterpart)[-1].messages:
        lines.append(f"{message.speaker.capitalize()}{f' ({agent})' * (message.speaker == task.agent)}: {message.text}")
    folder.record(f"eval/{agent}", shown=lines)


async def _played(job: EpisodeJob, case: EpisodeSpec, endpoints: dict[str, Endpoint]) -> Episode:
    async with connect(endpoints) as models:
        return (await job(case, models))[0]
