"""The errors that the command line reports in a line or two, with no traceback."""


class UserError(ValueError):
    """A user's mistake. The message names the cause and the remedy."""


class Diverged(UserError):
    """Training went wrong. A comparison goes on without that run."""


class DiskFull(OSError):
    def __str__(self) -> str:
        return str(self.strerror)


class Interrupted(KeyboardInterrupt):
    """Work stopped on request, with nothing lost. The message says how to go on."""


def no_effect(option: str, reason: str) -> UserError:
    flag = f"no-{option}" if option in ("ignore", "split") else option.replace("_", "-")
    return UserError(f"--{flag} has no effect: {reason}. Leave it out.")


def first_line(error: BaseException) -> str:
    """Of a library's message."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
