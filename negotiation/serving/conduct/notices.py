"""What code says for a served agent, in one scenario."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from negotiation.agents.acts.writer import told
from negotiation.core.dialogue import Dialogue, Message, Scenario
from negotiation.language.sentences import locale_of, plainly_spaced, shipped_notices
from negotiation.tasks import Task


@dataclass(frozen=True)
class Notices:
    """The notices in a scenario's language. `help_text` is the operator's, and plain text."""

    task: Task
    scenario: Scenario
    help_text: str | None = None
    _said: dict[tuple[str, str], str] = field(default_factory=dict, init=False, repr=False, compare=False)

    @cached_property
    def templates(self) -> dict[str, str]:
        task, shipped = self.task, shipped_notices()
        locale = locale_of(task.deal.language_of(self.scenario)) if task.has_a_deal else None
        return shipped["en"] | shipped.get(locale.language if locale else "en", {}) | task.spec.serving.notices

    def say(self, name: str, terms: str = "") -> str:
        if name == "help" and self.help_text:
            return self.help_text
        if (name, terms) not in self._said:
            self._said[name, terms] = self.filled(self.templates[name], terms)
        return self._said[name, terms]

    def filled(self, template: str, terms: str = "") -> str:
        tellable = told(self.task, Dialogue(self.scenario)).scenario
        return self.task.fill(template, tellable, self.task.agent, terms=terms)

    def is_in(self, name: str, text: str) -> bool:
        return plainly_spaced(self.say(name)) in plainly_spaced(text)

    def introduced(self, text: str, approval: bool = False) -> str:
        return " ".join([self.say("ai"), *[self.say("needs_approval")] * approval, text]).strip()

    def unintroduced(self, message: Message) -> Message:
        """The message as the agent wrote it. It was not trained with code's notices, and a model would copy them."""
        if message.speaker != self.task.agent:
            return message
        text = message.text
        # Without a deal the help text is a whole message, by which a stopped conversation is known.
        for name in ("ai", "needs_approval", *["help"] * self.task.has_a_deal):
            text = text.removeprefix(self.say(name)).lstrip()
        return replace(message, text=text)
