"""The one exception that urnbox raises for input that a user can mend."""


class UrnboxError(ValueError):
    """Bad input. The message names what is wrong and the remedy; the command line prints it alone."""
