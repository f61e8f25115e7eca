"""Errors that users are expected to meet. Each says what is wrong, where, and what to do."""


class PlantsegError(Exception):
    """The run failed."""

    exit_code = 1


class UsageError(PlantsegError):
    """Wrong settings or paths, found before anything is written."""

    exit_code = 2


class BadFileError(PlantsegError):
    """One input cannot be used. A batch gives it a failed row and goes on."""


class NotFiniteError(BadFileError):
    """The network's output for one input has NaN or infinity."""
