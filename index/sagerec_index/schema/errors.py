"""Errors whose message is meant for the user, so that no traceback is shown for them."""

from typing import Self

from pydantic import ValidationError


class SagerecError(Exception):
    """The base of every error that sagerec raises on purpose."""


class DataError(SagerecError):
    """The input can't be read, or can't be trained on."""

    @property
    def quoted(self) -> str:
        """The message with the cells that it speaks of. They may be personal, so keep this out of logs."""
        return str(self)


class TooLittleDataError(DataError):
    """The input is readable, but holds nothing to learn from."""


class TrainingError(SagerecError):
    """Training produced nothing that could be served."""


class StoreError(SagerecError):
    """The store can't do what was asked."""


class NoModelError(StoreError):
    """The store has no live version."""


class DamagedVersionError(StoreError):
    """A version's files don't match its manifest."""


class DamagedLedgerError(StoreError):
    """The ledger can't be read, or is missing from a store that has versions."""


class FormatError(StoreError):
    """A version or the ledger was written in a format that this release doesn't read."""


class BusyError(StoreError):
    """Another run holds the store's lock."""


class NoDatabaseError(StoreError):
    """The store has nowhere to keep edits and events."""


class DatabaseMismatchError(StoreError):
    """The database is not the one that the store has used."""


class RejectedError(SagerecError):
    """The gate kept a new version from going live."""


class ExperimentError(SagerecError):
    """An experiment can't be started, found or stopped."""


class UnknownItemError(SagerecError):
    """The item is not in the catalogue, or is hidden."""


class QueryError(SagerecError):
    """An option is well formed, but wrong for this catalogue."""

    def __init__(self, option: str, message: str) -> None:
        super().__init__(f"{option}: {message}")
        self.option = option
        self.message = message

    @classmethod
    def of(cls, error: ValidationError) -> Self:
        """For the first fault in a query's options."""
        problem = error.errors()[0]
        option = str(problem["loc"][0]) if problem["loc"] else "options"
        return cls(option, problem["msg"].removeprefix("Value error, "))
