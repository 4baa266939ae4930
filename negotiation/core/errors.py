"""The kinds of failure that the product expects."""

import sysconfig
import traceback
from pathlib import Path

_LONGEST_ERROR = 300
_NOT_THE_USERS = (str(Path(__file__).parents[1]), *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), "<")


class UserError(Exception):
    """Something that the user can put right. The command prints the message alone and exits with status 2."""


class ServerFault(UserError):
    """A call failed after its retries, and another may not. The item is set aside, and tried again by the next run."""


class ItemStopped(Exception):
    """One search or episode cannot go on. It is recorded with its reason, and the job continues."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


def with_its_place(error: Exception) -> str:
    """Describes what a user's code raised, with the last line of their own that it passed."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [each for each in frames if not each.filename.startswith(_NOT_THE_USERS)]
    place = (own or frames)[-1]
    what = " ".join(f"{type(error).__name__}: {error}".split())[:_LONGEST_ERROR]
    # These say where themselves, or have no line of the user's.
    if isinstance(error, SyntaxError | ImportError | AttributeError) and not own:
        return what
    return f"{what} ({Path(place.filename).name}, line {place.lineno})"
