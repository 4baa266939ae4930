"""What a served turn comes to."""

from dataclasses import dataclass

from negotiation.core.dialogue import Act, Message
from negotiation.core.protocols import Move
from negotiation.serving.conduct.confirmation import Question
from negotiation.serving.conduct.standing import Standing


@dataclass(frozen=True)
class Answer:
    """In a task with a deal, `heard` is the last message with its act, and `asks` is what the answer wants confirmed.
    An `aside` is code's answer and no turn."""

    move: Move
    standing: Standing
    heard: Message | None = None
    asks: Question | None = None
    aside: bool = False

    @property
    def reading(self) -> Act | None:
        return self.heard.act if self.heard and self.heard.act and self.heard.act.read else None

    @property
    def heard_counts(self) -> bool:
        """Whether the last message reaches the table. Before an aside, only a withdrawal does."""
        return not self.aside or bool(self.reading and self.reading.withdraws)
