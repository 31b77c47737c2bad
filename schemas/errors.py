"""The errors that users can put right themselves."""


class UserError(Exception):
    """Bad input or a missing service. Commands print the message alone and exit non-zero."""


class DamagedRecord(UserError):
    """Bytes that are not a valid record."""
