"""Failures that a user can mend. The command line prints them without a traceback."""


class CladecastError(Exception):
    """Says what was given, what was expected and what to try."""


class InputError(CladecastError):
    """A file or value that cannot be used as it stands."""
