"""The errors that a user is meant to read."""

import difflib
from collections.abc import Iterable


class UserError(ValueError):
    """A mistake in the user's input. Commands print its message and exit with status 2."""


class RunError(RuntimeError):
    """A run that cannot go on. Commands print its message and exit with status 1."""


DIVERGED = "Training diverged"
"""How the cause of a failure begins when the settings are to blame, and another try would end the same way."""


class EngineError(RunError):
    """A game's engine died or stalled. A new game with the same seed and actions takes its place."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """The error for a name that is not among `known`, pointing to the nearest one that is."""
    spellings = {choice.lower(): choice for choice in known}
    nearest = difflib.get_close_matches(name.lower(), spellings, n=1, cutoff=0)
    if not nearest:
        return UserError(f"Unknown {kind} {name!r}: there are none.")
    choices = f" Choices: {', '.join(spellings.values())}." if 1 < len(spellings) <= 12 else ""
    return UserError(f"Unknown {kind} {name!r}. Did you mean {spellings[nearest[0]]!r}?{choices}")


def describe(error: BaseException) -> str:
    """One line on why a run failed."""
    return str(error) if isinstance(error, RunError | UserError) else f"{type(error).__name__}: {error}"
