"""Mining and DPO can repeat, each time from the latest policy. The last round's results stand at the folder's top."""

from dataclasses import dataclass

from negotiation.config import Settings


@dataclass(frozen=True)
class Round:
    number: int
    of: int

    def stage(self, name: str) -> str:
        return name if self.number == self.of else f"{name}-{self.number}"

    def output(self, name: str) -> str:
        return name if self.number == self.of else f"rounds/{self.number}/{name}"

    @property
    def previous(self) -> "Round | None":
        return Round(self.number - 1, self.of) if self.number > 1 else None

    @property
    def after(self) -> list[str]:
        """The stages that made the model which this round starts from."""
        return ["warmup", *([self.previous.stage("train")] if self.previous else [])]


def rounds_of(settings: Settings) -> list[Round]:
    return [Round(number, settings.rounds) for number in range(1, settings.rounds + 1)]
