"""The base of every group of settings."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, StringConstraints


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, use_attribute_docstrings=True
    )


def listed(value: object) -> object:
    return () if value is None else [value] if isinstance(value, str) else value


Label = Annotated[str, StringConstraints(pattern=r"^[\w-]+$")]
"""A name of the user's choice that is safe in a path."""
PluginName = Annotated[str, StringConstraints(pattern=r"^[\w.]+:\w+$")]
"""`module:name`."""
Names = Annotated[tuple[str, ...], BeforeValidator(listed)]
"""None, one or several."""
