"""A task as one side plays it: what each role may see, and the prompts that show it."""

import difflib
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, ClassVar

from jinja2 import TemplateError

from negotiation.config.documents import read_yaml, validated
from negotiation.core.dialogue import Dialogue, Fact, Message, Scenario, merge_runs
from negotiation.core.errors import UserError
from negotiation.core.protocols import ChatMessage
from negotiation.core.seeds import digest, random_for
from negotiation.core.spec import Fingerprint, as_stored
from negotiation.game.manners import with_manners
from negotiation.game.position import Position
from negotiation.language.answers import Examples
from negotiation.tasks.drawing import completed, prior_of
from negotiation.tasks.outcomes import KINDS, Outcome
from negotiation.tasks.outcomes.base import FactSpec
from negotiation.tasks.outcomes.deal import Deal
from negotiation.tasks.schema import TaskSpec
from negotiation.tasks.templates import chat_of, compiled, require_sound_templates, transcript, with_request

# Beyond it, a float no longer holds every whole number.
_LARGEST_FIGURE = 1e15
_FILES = Path(__file__).parent / "files"
RULES_OF_THE_OUTCOME = "the version of the outcome's rules"
MANNERS = "manners"
BUILT_IN = ("bargain", "donation", "support", "terms-bench", "haggle")
BOTH = "both"
"""The `side` of an agent that plays either role."""


@dataclass(frozen=True)
class Task:
    """A task file as one role plays it, in prose.

    One that is part of a spec has only the prompts that it is `reading`, so none can be missed in a fingerprint.
    """

    spec: TaskSpec
    file: Path
    agent: str
    max_turns: int
    prompts_read: frozenset[str] | None = None
    parts_read: frozenset[str] = frozenset()
    both_seats: bool = False
    """Whether each scenario is played from both seats. The fact `spec.agent_fact` then says which."""
    has_manners: bool = False
    """Whether the agent keeps the task's manners, in a deal by binding acts."""
    is_opposing: bool = False
    """Whether this is the task from the seat of the agent's opponent, who is then its `agent`."""

    binding: ClassVar[bool] = False
    acts: ClassVar[str] = "text"
    """The protocol's name, as records and the setting `acts` have it."""

    def by_acts(self) -> "Task":
        """The same task under binding acts, if it has a deal."""
        return BindingTask(**vars(self)) if self.has_a_deal else self

    def in_prose(self) -> "Task":
        return Task(**vars(self))

    @property
    def counterpart(self) -> str:
        return next(role for role in self.spec.roles if role != self.agent)

    @property
    def folder(self) -> Path:
        return self.file.parent

    @property
    def is_built_in(self) -> bool:
        return self.folder == _FILES.resolve()

    @property
    def strategies(self) -> tuple[str, ...]:
        return tuple(self.spec.strategies)

    @property
    def feedback(self) -> dict[str, str]:
        """The aspects on which the feedback model rates a turn for PPO."""
        return self.spec.feedback or self.spec.quality

    @property
    def outcome(self) -> Outcome:
        return self.spec.outcome

    @property
    def has_a_deal(self) -> bool:
        return isinstance(self.outcome, Deal)

    @property
    def deal(self) -> Deal:
        assert isinstance(self.spec.outcome, Deal)
        return self.spec.outcome

    def played_by(self, role: str) -> "Task":
        return self if role == self.agent else replace(self, agent=role)

    def opposing(self) -> "Task":
        """The task as the agent's opponent plays it."""
        return replace(self, agent=self.counterpart, is_opposing=not self.is_opposing)

    def with_manners(self, kept: bool = True) -> "Task":
        return replace(self, has_manners=kept and self.has_a_deal and bool(self.spec.manners))

    @property
    def last_word(self) -> str | None:
        """The role that has the last word, by the task's rule or else by the agent's manners."""
        if self.spec.last_word or not (self.has_manners and self.spec.manners and self.spec.manners.last_word):
            return self.spec.last_word
        return self.counterpart if self.is_opposing else self.agent

    def position(self, scenario: Scenario, seed: int = 0) -> Position:
        """The agent's position as it plays: with its manners, and with the guesses at the other side of this seed."""
        known, deal = Scenario(scenario.id, scenario.listing, self._visible(scenario, self.agent)), self.deal
        position = deal.position(scenario, self.agent)
        if self.has_manners and self.spec.manners and not self.is_opposing:
            facts, manners = sorted(known.facts.items()), self.spec.manners.manners
            # The draw rests on private facts, so the other side cannot undo it, and every turn makes the same.
            position = deal.positions.made(
                ("with manners", self.agent, *facts),
                lambda: with_manners(position, manners, deal.aims(known, self.agent), random_for(0, facts)),
            )
        return position.guessing(partial(prior_of, self.spec, known, self.agent, seed))

    def seated(self, scenario: Scenario) -> "Task":
        """As the agent plays this scenario, which may name its role."""
        return self.played_by(str(scenario.facts.get(self.spec.agent_fact or "", self.agent)))

    def reading(self, prompts: Iterable[str] = (), parts: Iterable[str] = ()) -> "Task":
        """`parts` are the fields of the task file that only some stages use."""
        read = frozenset({*(self.prompts_read or ()), *prompts})
        return replace(self, prompts_read=read, parts_read=self.parts_read | {*parts})

    @property
    def fingerprint(self) -> Fingerprint:
        prompts = sorted(self.spec.prompts if self.prompts_read is None else self.prompts_read)
        found: Fingerprint = {"acts": self.acts} if self.has_a_deal else {}
        if self.outcome.version > 1:
            found[RULES_OF_THE_OUTCOME] = self.outcome.version
        found |= self._digests(
            "roles", "facts", "setting", "opening", "strategies", "outcome", *sorted(self.parts_read)
        )
        return found | {f"task file: prompts.{name}": digest(self.spec.prompts[name]) for name in prompts}

    def _digests(self, *parts: str) -> Fingerprint:
        return {f"task file: {part}": digest(str(as_stored(getattr(self.spec, part)))) for part in parts}

    def checked(self, scenario: Scenario, agent_only: bool = False) -> Scenario:
        """The scenario with the facts that this task declares, each of its type. A real person keeps their own
        secrets, so with `agent_only` those are not asked for."""
        for name in filter(None, (self.spec.agent_fact, self.spec.opener_fact)):
            if scenario.facts.get(name, self.agent) not in self.spec.roles:
                raise UserError(f"Scenario {scenario.id}: {name} must be {' or '.join(self.spec.roles)}.")
        seated = self.seated(scenario)
        facts: dict[str, Fact] = {}
        absent = [name for name in self.spec.facts if name not in scenario.facts]
        for name in scenario.facts.keys() - self.spec.owners.keys():
            # Other keys are the user's own business, but a misspelt limit must not pass for no limit.
            if meant := [each for each in absent if _resembles(name, each)]:
                raise UserError(
                    f"Scenario {scenario.id}: there is no fact {name!r}. Did you mean {' or '.join(meant)}?"
                )
        for name, fact in self.spec.facts.items():
            value = scenario.facts.get(name)
            if value is None and not fact.optional and not (agent_only and fact.private_to == seated.counterpart):
                raise UserError(f"Scenario {scenario.id} lacks {name!r}, which the task {self.spec.name} needs.")
            if value is not None:
                facts[name] = str(value) if fact.type == "text" else _figure(scenario, name, value, fact.type)
        for name in scenario.facts.keys() & (self.spec.owners.keys() - self.spec.facts.keys()):
            facts[name] = _figure(scenario, name, scenario.facts[name], self.spec.type_of(name))
        scenario = replace(scenario, facts=facts)
        self.outcome.require_sound(scenario)
        return scenario

    def completed(self, scenario: Scenario, seed: int) -> Scenario:
        """The scenario as it is played. In prose, nothing is drawn for it."""
        return scenario

    def guessed(self, known: Dialogue, seed: int) -> Scenario:
        """The scenario that the agent knows, with a fresh guess at the other side's private facts."""
        return self.outcome.guessed(known, self.agent, seed)

    def opening(self, scenario: Scenario) -> Dialogue:
        lines = tuple(Message(line.speaker, self.fill(line.text, scenario, line.speaker)) for line in self.spec.opening)
        return Dialogue(scenario, lines, opening=len(lines))

    def counterpart_opens(self, dialogue: Dialogue) -> bool:
        named = dialogue.scenario.facts.get(self.spec.opener_fact or "", self.spec.opens)
        if named and len(dialogue.messages) == dialogue.opening == len(self.spec.opening):
            return named == self.counterpart
        return bool(dialogue.messages) and dialogue.messages[-1].speaker == self.agent

    def free_messages(self, dialogue: Dialogue) -> int:
        """How many of its first messages are no turn. Where the task says who has the last word, every move is one."""
        return min(dialogue.opening, len(self.spec.opening)) if self.spec.last_word else dialogue.opening

    def turns(self, dialogue: Dialogue) -> int:
        return len(dialogue.said_by(self.agent))

    def as_turns(self, messages: Iterable[Message]) -> tuple[Message, ...]:
        """A corpus's messages as they are met in play, where speakers alternate. Of a turn's labels, one that asks for
        the outcome or gives it comes first, and then any strategy of this task."""
        names = self.outcome.names
        deciding = {names.closing_strategy, *names.closing_labels}
        return merge_runs(messages, lambda label: 2 if label in deciding else label in self.spec.strategies)

    def view(self, dialogue: Dialogue, role: str | None) -> Dialogue:
        """What a role may know; None is an onlooker. Private facts and the strategy tags of others are gone."""
        messages = tuple(
            replace(message, strategy=None, marks=None)
            if (message.strategy or message.marks) and message.speaker != role
            else message
            for message in dialogue.messages
        )
        scenario = dialogue.scenario
        return Dialogue(
            Scenario(scenario.id, scenario.listing, self._visible(scenario, role)), messages, dialogue.opening
        )

    def _visible(self, scenario: Scenario, role: str | None) -> dict[str, Fact]:
        owners = self.spec.owners
        return {
            name: value for name, value in scenario.facts.items() if name in owners and owners[name] in (None, role)
        }

    def fill(self, template: str, scenario: Scenario, role: str | None, **extra: object) -> str:
        """Render a template over the facts that `role` may see. Naming any other fact is an error."""
        allowed = {name: None for name, fact in self.spec.facts.items() if fact.private_to in (None, role)}
        return self._render(template, {**allowed, **self._visible(scenario, role), **extra}, scenario)

    def fill_each(self, templates: Mapping[str, str], scenario: Scenario, role: str | None) -> dict[str, str]:
        return {name: self.fill(template, scenario, role) for name, template in templates.items()}

    def meanings(self, scenario: Scenario) -> dict[str, str]:
        return self.fill_each(self.spec.strategies, scenario, None)

    def briefing(self, scenario: Scenario, role: str) -> dict[str, str]:
        part = self.spec.roles[role]
        return self.fill_each({"purpose": part.purpose, "brief": part.brief}, scenario, role)

    def prompt(self, name: str, **values: object) -> str:
        assert self.prompts_read is None or name in self.prompts_read, f"The prompt {name} is not in this spec."
        shared = {"agent": self.agent, "counterpart": self.counterpart, "strategies": self.spec.strategies}
        return self._render(self.spec.prompts[name], shared | values)

    def has_the_usual(self, prompt: str) -> bool:
        return bool(self.spec.prompts[prompt] == _defaults()["prompts"][prompt])

    def _render(self, template: str, values: dict[str, object], scenario: Scenario | None = None) -> str:
        if "{" not in template:
            return template.strip()
        try:
            return compiled(template).render(values | self.outcome.functions(scenario)).strip()
        except (TemplateError, TypeError, ValueError, ArithmeticError) as error:
            raise UserError(f"Task {self.spec.name}: {error}, in the template {template[:60]!r}...") from error

    def speaking(self, prompt: str, dialogue: Dialogue, role: str, **values: object) -> list[ChatMessage]:
        """The chat in which a model speaks as `role`.

        It has no system message, starts with the user and alternates, which every chat template accepts. The history
        holds no strategy tags, so that a transcript alone gives the prompt that the policy was trained on.
        """
        values |= {**self.briefing(dialogue.scenario, role), "strategies": self.meanings(dialogue.scenario)}
        chat = chat_of(self.prompt(prompt, **values), dialogue.messages, role)
        # In a corpus, a speaker may go twice running.
        return with_request(chat, "(Go on.)") if chat[-1]["role"] == "assistant" else chat

    def observing(self, dialogue: Dialogue, question: str) -> list[ChatMessage]:
        """The chat in which a model is asked about a dialogue. The question comes last, so questions share a prefix."""
        setting = self.fill(self.spec.setting, dialogue.scenario, None)
        text = self.prompt("observer", setting=setting, transcript=transcript(dialogue.messages))
        return with_request([ChatMessage(role="user", content=text)], question)

    def after_examples(self, examples: Examples, dialogue: Dialogue) -> list[ChatMessage]:
        chat, form = [ChatMessage(role="user", content=examples.introduction)], self.prompt("yes_or_no")
        for case, is_yes in examples.cases:
            chat = with_request(chat, f"{case}\n{examples.question}\n\n{form}")
            chat.append(ChatMessage(role="assistant", content="Yes" if is_yes else "No"))
        if examples.messages:
            shown = transcript(dialogue.messages[-examples.messages :])
        else:
            shown = f"{self.fill(self.spec.setting, dialogue.scenario, None)}\n\n{transcript(dialogue.messages)}"
        return with_request(chat, f"{shown}\n{examples.question}")


class BindingTask(Task):
    """A task with a deal, played by binding acts."""

    binding = True
    acts = "binding"

    @property
    def fingerprint(self) -> Fingerprint:
        turns = [name for name in ("opens", "last_word") if getattr(self.spec, name)]
        told: Fingerprint = {"task file: facts to tell": [name for name, fact in self.spec.facts.items() if fact.tell]}
        told |= {MANNERS: True, **self._digests("manners")} if self.has_manners else {}
        return super().fingerprint | told | self._digests("agent_fact", "opener_fact", "script", *turns)

    def checked(self, scenario: Scenario, agent_only: bool = False) -> Scenario:
        scenario = super().checked(scenario, agent_only)
        completed(self.spec, scenario, self.seated(scenario).agent, seed=0, own_too=not agent_only)
        return scenario

    def completed(self, scenario: Scenario, seed: int) -> Scenario:
        """The scenario with every private fact drawn that it lacks."""
        return completed(self.spec, scenario, self.agent, seed)

    def guessed(self, known: Dialogue, seed: int) -> Scenario:
        return self.completed(known.scenario, seed)

    def opening(self, scenario: Scenario) -> Dialogue:
        opening = super().opening(scenario)
        lines = tuple(replace(line, act=self.deal.opening_act(line, scenario)) for line in opening.messages)
        return replace(opening, messages=lines)


def _resembles(name: str, fact: str) -> bool:
    name = name.lower().replace(" ", "_")
    return fact.endswith(f"_{name}") or difflib.SequenceMatcher(None, name, fact).ratio() >= 0.85


def _figure(scenario: Scenario, name: str, value: Fact, kind: str) -> float:
    least, wanted = (0, "a number above zero") if kind == "amount" else (-math.inf, "a number")
    if isinstance(value, bool) or not isinstance(value, int | float) or not least < value < math.inf:
        raise UserError(f"Scenario {scenario.id}: {name} must be {wanted}, not {value!r}.")
    if abs(value) > _LARGEST_FIGURE:
        raise UserError(f"Scenario {scenario.id}: {name} is too large. A figure can be {_LARGEST_FIGURE:.0e} at most.")
    return float(value)


@cache
def _defaults() -> dict[str, Any]:
    return read_yaml(_FILES / "defaults.yaml")


def load_task(task: str, side: str | None = None, max_turns: int | None = None, binding: bool = False) -> Task:
    """A built-in task by name, or a task file by path. Its prompts and quality aspects default to the shared ones."""
    path = _FILES / f"{task}.yaml" if task in BUILT_IN else Path(task)
    if not path.is_file():
        raise UserError(f"task={task} is neither a built-in task ({', '.join(BUILT_IN)}) nor a file.")
    defaults, own = _defaults(), read_yaml(path)
    spec = validated(TaskSpec, {"prompts": {}, "quality": defaults["quality"]} | own, str(path))
    prompts = defaults["prompts"] | {name: text for kind in KINDS.values() for name, text in kind.questions.items()}
    if spec.last_word:
        prompts["figures"] = defaults["last_word"] + prompts["figures"]
    if unknown := sorted(spec.prompts.keys() - prompts):
        raise UserError(f"{path}: there is no prompt {unknown[0]!r}. The prompts are {', '.join(prompts)}.")
    both_seats = side == BOTH and isinstance(spec.outcome, Deal) and {*spec.sides} == spec.roles.keys() - {BOTH}
    seating = _with_a_fact_for_the_seat(spec) if both_seats else {"agent_fact": None} if side else {}
    spec = spec.model_copy(update={"prompts": prompts | spec.prompts} | seating)
    require_sound_templates(spec, path)
    if side is not None and side not in spec.sides and not both_seats:
        needs = " side=both needs a task with a deal, whose `sides` has both roles." * (side == BOTH)
        raise UserError(f"side={side}: in the task {spec.name} the agent can be {' or '.join(spec.sides)}.{needs}")
    file, agent = path.parent.resolve() / path.name, side if side in spec.sides else spec.sides[0]
    loaded = Task(spec, file, agent, max_turns or spec.max_turns, both_seats=both_seats)
    return loaded.by_acts() if binding or (loaded.has_a_deal and loaded.deal.only_binding) else loaded


def _with_a_fact_for_the_seat(spec: TaskSpec) -> dict[str, object]:
    """The fields that give a task a public fact for the agent's role, if it has none."""
    if spec.agent_fact:
        return {}
    if "agent_role" in spec.facts:
        raise UserError(f"side=both keeps the seat in a fact agent_role, which the task {spec.name} uses. Rename it.")
    return {"agent_fact": "agent_role", "facts": spec.facts | {"agent_role": FactSpec(optional=True)}}
