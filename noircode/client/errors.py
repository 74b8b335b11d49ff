"""What can go wrong for a client. Each message is fit to show."""


class ClientError(Exception):
    usage = True  # the fault is in what was asked for


class Unreachable(ClientError):
    """The server cannot be started or does not answer."""

    usage = False


class ApiError(ClientError):
    def __init__(self, status: int, tag: str, message: str) -> None:
        super().__init__(message)
        self.status, self.tag, self.usage = status, tag, status < 500
