"""The two kinds of failure that the product expects."""


class UserError(Exception):
    """Something that the user can put right. The command prints the message alone and exits with status 2."""


class ItemStopped(Exception):
    """One search or episode cannot go on. It is recorded with its reason, and the job continues."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason
