"""The errors that the command line reports in a line or two, with no traceback."""


class UserError(ValueError):
    """A user's mistake. The message names the cause and the remedy."""


class Interrupted(KeyboardInterrupt):
    """Work stopped on request, with nothing lost. The message says how to go on."""
