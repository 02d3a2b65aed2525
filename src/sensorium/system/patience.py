"""How long silence lasts before it counts as a stall."""

import os

from sensorium.errors import UserError

VARIABLE = "SENSORIUM_STALL_SECONDS"
QUIET_WAIT_SECONDS = 15
"""After this long, a run says what it is waiting for."""


def stall_seconds() -> int:
    text = os.environ.get(VARIABLE, "20")
    if not text.isdecimal() or int(text) < 1:
        raise UserError(f"{VARIABLE} must be a whole number of seconds, not {text!r}.")
    return int(text)
