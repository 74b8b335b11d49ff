"""Why a request about a session cannot be met. The message says what to do."""


class Invalid(Exception):
    pass


class NotFound(Exception):
    pass


class Conflict(Exception):
    pass
