"""The kinds of failure that the product expects."""


class UserError(Exception):
    """Something that the user can put right. The command prints the message alone and exits with status 2."""


class ServerFault(UserError):
    """A call failed after its retries, and another may not. The item is set aside, and tried again by the next run."""


class ItemStopped(Exception):
    """One search or episode cannot go on. It is recorded with its reason, and the job continues."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason
