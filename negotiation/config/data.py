"""Where a run's data are, and how to read them."""

from pydantic import Field, NonNegativeInt

from negotiation.config.section import Section


class DataSettings(Section):
    """Data."""

    train: str | None = None
    """A corpus or scenario file. Without one, a share of the task's own scenarios."""
    valid: str | None = None
    """The file that chooses checkpoints and ranks sweeps, and that `eval.split=valid` plays. Without one, 15% of the
    listings of `data.train` are held out for it."""
    hold_out: bool = True
    """`false` trains on all of `data.train`, and without `data.valid` validates on the task's own scenarios. A folder
    that was trained in that way keeps to it."""
    test: str | None = None
    """The file for evaluation and for the audit."""
    pairs: str | None = None
    """A run folder, or a file of `prompt`, `chosen` and `rejected`, to train on. `run` then skips mining."""
    generated: NonNegativeInt = 0
    """Generated adverts to add to the built-in ones, up to 9,600."""
    columns: dict[str, str | None] = Field(default_factory=dict)
    """From a column or key in your files to the task's name for it, or to null to leave it out."""
    roles: dict[str, str | None] = Field(default_factory=dict)
    """From a speaker's name in your files to the task's role."""
    labels: dict[str, str | None] = Field(default_factory=dict)
    """From a label in your files to the task's strategy."""
