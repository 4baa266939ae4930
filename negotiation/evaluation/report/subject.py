"""What the report must know of a task. It is kept with the evaluation, so that the report needs no task file."""

from typing import Self

from pydantic import BaseModel

from negotiation.config import DataSettings
from negotiation.language.amounts import written_sum
from negotiation.language.sentences import written_figure
from negotiation.tasks import Task


class Subject(BaseModel):
    """`is_the_users` says that some scenarios are, and then only the `public` facts may be passed on. `amounts` are the
    facts, and `issues` the issues, that are sums in the `currency`. The defaults are for an unknown task."""

    is_the_users: bool = True
    public: list[str] = []
    amounts: list[str] = []
    issues: list[str] = []
    currency: str | None = None
    listings: str = "scenarios"

    @classmethod
    def of(cls, task: Task, data: DataSettings) -> Self:
        currencies = task.deal.priced_issues if task.has_a_deal else {}
        currency = next(iter(currencies.values()), None)
        return cls(
            is_the_users=not task.is_built_in or any((data.train, data.valid, data.test)),
            public=[name for name, owner in task.spec.owners.items() if owner is None],
            amounts=[
                name
                for name in task.spec.owners
                if name not in task.spec.facts or task.spec.facts[name].type == "amount"
            ],
            issues=[issue for issue, own in currencies.items() if own == currency],
            currency=currency,
            listings="listings" if "list_price" in task.spec.facts and task.is_built_in else "scenarios",
        )

    def written(self, value: float, name: str = "price") -> str:
        """The value of a fact or an issue."""
        if self.currency and name in (*self.amounts, *self.issues):
            return written_figure(float(value), "en", self.currency)
        return written_sum(value, grouping=",")
