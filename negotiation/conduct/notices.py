"""What code says for a served agent, in one scenario."""

from dataclasses import dataclass, replace

from negotiation.binding.writer import told
from negotiation.core.dialogue import Dialogue, Message, Scenario
from negotiation.language.sentences import locale_of, plainly_spaced, shipped_notices
from negotiation.tasks import Task


@dataclass(frozen=True)
class Notices:
    """`help_text` is the operator's, and plain text."""

    task: Task
    scenario: Scenario
    help_text: str | None = None

    def say(self, name: str, terms: str = "") -> str:
        if name == "help" and self.help_text:
            return self.help_text
        task, shipped = self.task, shipped_notices()
        locale = locale_of(task.deal.language_of(self.scenario)) if task.has_a_deal else None
        texts = shipped["en"] | shipped.get(locale.language if locale else "en", {}) | task.spec.serving.notices
        return self.filled(texts[name], terms)

    def filled(self, template: str, terms: str = "") -> str:
        tellable = told(self.task, Dialogue(self.scenario)).scenario
        return self.task.fill(template, tellable, self.task.agent, terms=terms)

    def is_in(self, name: str, text: str) -> bool:
        return plainly_spaced(self.say(name)) in plainly_spaced(text)

    def introduced(self, text: str, approval: bool = False) -> str:
        return " ".join([self.say("ai"), *[self.say("needs_approval")] * approval, text]).strip()

    def unintroduced(self, message: Message) -> Message:
        """As the agent wrote it. It was not trained with the introduction, and a model would copy it."""
        text = message.text
        for name in ("ai", "needs_approval") if message.speaker == self.task.agent else ():
            text = text.removeprefix(self.say(name)).lstrip()
        return replace(message, text=text)
