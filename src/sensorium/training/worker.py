"""What a worker does: one job."""

import contextlib
import os
import threading
import time
import traceback
from multiprocessing.connection import Connection

import numpy as np

from sensorium.doom.engine import Engine
from sensorium.envs.imports import Project
from sensorium.errors import UserError, describe
from sensorium.system import janitor
from sensorium.system.crew import MemberLostError, keep_fit_to_fork
from sensorium.training.channel import BusyError, Channel, Outcome, StopRequestedError, Surroundings
from sensorium.training.game import Game

_SECONDS_TO_SAVE = 6


def work(line: Connection, surroundings: Surroundings) -> None:
    """Take a job from the line, and send its outcome."""
    # The command learns of this process's death from the end of the line, so no child may hold it open.
    os.register_at_fork(after_in_child=line.close)
    channel = Channel(line)
    Game.owns_process = Project.stay = True
    keep_fit_to_fork()
    Engine.last_resort = lambda: os._exit(1)  # The command then starts the job again.
    with contextlib.suppress(AttributeError, OSError):
        # An engine that wakes then lets its caller run on until it waits, which saves two switches a tic.
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    outcome = _outcome(line, surroundings, channel)
    janitor.dismiss()
    channel.send(outcome)


def _outcome(line: Connection, surroundings: Surroundings, channel: Channel) -> Outcome:
    try:
        job = line.recv()
        threading.Thread(target=_end_soon_after_the_command, args=(line,), daemon=True).start()
        surroundings.take()
        _renew_global_generators()
        return Outcome("done", job.run(channel))
    except StopRequestedError:
        return Outcome("interrupted", "it was told to stop")
    except MemberLostError:
        return Outcome("interrupted", "one of its processes was killed")
    except BusyError:
        return Outcome("busy")
    except Exception as error:  # noqa: BLE001  Whatever it is, the command must hear of it.
        if not isinstance(error, UserError):
            with contextlib.suppress(OSError):
                traceback.print_exc()
        return Outcome("failed", describe(error))


def _renew_global_generators() -> None:
    """Or a user's code would draw the same in all of a launcher's workers."""
    import torch

    np.random.seed()  # noqa: NPY002
    torch.default_generator.seed()


def _end_soon_after_the_command(line: Connection) -> None:
    """A job normally saves and stops at once. This is for one that is stuck, in a user's environment perhaps."""
    line.poll(None)
    time.sleep(_SECONDS_TO_SAVE)
    os._exit(1)
