"""Status codes as exceptions."""


class AclError(RuntimeError):
    """A call returned a status other than 0.

    `phase` is 1 or 2 for an operator's two calls, and None for any other. `rule` is an id that
    `aclnn explain` knows.
    """

    def __init__(self, status: int, message: str, rule: str = "", phase: int | None = None) -> None:
        super().__init__(status, message, rule, phase)
        self.status = status
        self.message = message
        self.rule = rule
        self.phase = phase

    def __str__(self) -> str:
        where = f" in phase {self.phase}" if self.phase else ""
        return f"status {self.status}{where}: {self.message}"


class ArgumentError(AclError, ValueError):
    """An argument or a setting was refused: 161001, 161002, 100000 or 107000."""


class OutOfMemoryError(AclError):
    """The device or the host is out of memory: 207001."""


class DeviceFault(AclError):
    """Earlier work faulted: 507035. Every synchronise fails until `reset_device()`."""


class InternalError(AclError):
    """A status of the form 561xxx: a bug in aclnn-py, or a defect that a quirk replays."""


def error_type(status: int) -> type[AclError]:
    if status in (161001, 161002, 100000, 107000):
        return ArgumentError
    if status // 1000 == 561:
        return InternalError
    return {207001: OutOfMemoryError, 507035: DeviceFault}.get(status, AclError)
