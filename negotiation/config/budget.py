"""What a run may spend."""

from pydantic import PositiveFloat, PositiveInt

from negotiation.config.section import Section


class BudgetSettings(Section):
    calls: PositiveInt | None = None
    tokens: PositiveInt | None = None
    money: PositiveFloat | None = None

    @property
    def caps(self) -> dict[str, float]:
        return self.model_dump(exclude_none=True)
