"""What a run may spend."""

from pydantic import PositiveFloat, PositiveInt

from negotiation.config.section import Section


class BudgetSettings(Section):
    """Budgets."""

    calls: PositiveInt | None = None
    """Model calls, over all commands on this folder that had a budget."""
    tokens: PositiveInt | None = None
    """Prompt and completion tokens."""
    money: PositiveFloat | None = None
    """By the models' prices, which every role on a server then needs."""

    @property
    def caps(self) -> dict[str, float]:
        return self.model_dump(exclude_none=True)
