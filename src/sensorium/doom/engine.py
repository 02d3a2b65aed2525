"""One engine process: started privately, set up completely, and watched for stalls."""

import contextlib
import ctypes
import enum
import itertools
import os
import shutil
import sys
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from typing import ClassVar

import vizdoom

from sensorium.doom.scenarios import TICS_PER_STEP, Scenario, game_file, read_config
from sensorium.errors import EngineError, RunError
from sensorium.system import janitor, signals
from sensorium.system.patience import stall_seconds

# The engine's exceptions share no base class.
_FAILURES = (
    vizdoom.MessageQueueException,
    vizdoom.SharedMemoryException,
    vizdoom.ViZDoomErrorException,
    vizdoom.ViZDoomIsNotRunningException,
    vizdoom.ViZDoomUnexpectedExitException,
)
_SECONDS_TO_WAKE = 3
_LEAST_SHARED_BYTES = 2**21


class Buffers(enum.Flag):
    """What the engine renders beside the screen. Depth and labels each slow it by about 40%."""

    NONE = 0
    DEPTH = enum.auto()
    LABELS = enum.auto()
    SECTORS = enum.auto()
    OBJECTS = enum.auto()
    COLOUR = enum.auto()
    INDEXED = enum.auto()
    """The screen as places in the palette. The engine takes a fifth of a step to turn those into gray."""


def configure(scenario: Scenario, buffers: Buffers) -> vizdoom.DoomGame:
    game = read_config(scenario.config)
    game.set_vizdoom_path(vizdoom.exe_path)
    game.set_doom_game_path(str(game_file(game)))
    game.set_doom_map(scenario.level or game.get_doom_map())
    game.set_mode(vizdoom.Mode.PLAYER)
    game.set_available_buttons([getattr(vizdoom.Button, name) for name in scenario.buttons])
    game.set_available_game_variables([])
    # The engine's own time limit would withhold the last frame, which a truncated episode needs for its value.
    game.set_episode_timeout(0)
    game.set_screen_resolution(vizdoom.ScreenResolution.RES_160X120)
    one_byte = vizdoom.ScreenFormat.DOOM_256_COLORS8 if Buffers.INDEXED in buffers else vizdoom.ScreenFormat.GRAY8
    game.set_screen_format(vizdoom.ScreenFormat.RGB24 if Buffers.COLOUR in buffers else one_byte)
    game.set_depth_buffer_enabled(Buffers.DEPTH in buffers)
    game.set_labels_buffer_enabled(Buffers.LABELS in buffers)
    game.set_sectors_info_enabled(Buffers.SECTORS in buffers)
    game.set_objects_info_enabled(Buffers.OBJECTS in buffers)
    for part in ("automap_buffer", "audio_buffer", "notifications_buffer", "sound", "console"):
        getattr(game, f"set_{part}_enabled")(False)
    game.set_window_visible(False)
    # Every flag is set, because the stock files change between releases.
    for part in ("hud", "minimal_hud", "weapon", "crosshair", "messages", "screen_flashes", "all_frames"):
        getattr(game, f"set_render_{part}")(False)
    for part in ("particles", "effects_sprites", "corpses"):
        getattr(game, f"set_render_{part}")(True)
    # Bullet marks write wrong distances into the depth buffer. They are off for every input, so that gray is the same.
    game.set_render_decals(False)
    # Engines write the node cache without a lock, and corrupt it for each other.
    game.add_game_args("+gl_cachenodes 0")
    return game


class Engine:
    """Raises `EngineError` when its process dies or stalls, and is of no use after that."""

    last_resort: ClassVar[Callable[[], None]] = lambda: None
    """Called when even a dead engine does not release its caller, as when it dies holding the queue between them."""

    def __init__(self, game: vizdoom.DoomGame) -> None:
        self.game = game
        self.seconds_waited: int | None = None
        self._stalled = self.inherited = False
        # A settings file of its own, because console variables persist through it.
        self._settings = janitor.private_folder() / f"engine-{next(_numbers)}.ini"
        game.set_doom_config_path(str(self._settings))
        _Watchdog.watch(self)
        self._start()

    def _start(self) -> None:
        _check_shared_memory()
        marker = self._settings.with_suffix(janitor.STARTING)
        marker.touch()
        try:
            _in_own_thread(self._start_in_private_folder)
        except EngineError:
            janitor.remove_abandoned_memory(marker.stat().st_mtime)
            raise
        else:
            # Both sides have mapped these by now. Without names they vanish with the processes, even after SIGKILL.
            for file in janitor.SHARED_MEMORY.glob(f"ViZDoom*{self.game.get_instance_id()}"):
                file.unlink()
        finally:
            marker.unlink()

    def _start_in_private_folder(self) -> None:
        """The engine reads settings and game files from the working folder, and writes there."""
        with contextlib.suppress(AttributeError, OSError):  # Some containers forbid it.
            os.unshare(os.CLONE_FS)  # The other threads then keep their working folder.
        with _working_folder_lock, contextlib.chdir(self._settings.parent), signals.children_spared():
            self._call(self.game.init)

    def leave_to_parent(self) -> None:
        """After a fork. The game's destructor would end the parent's engine, so it must never run."""
        self.inherited = True
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self.game))

    def new_episode(self, seed: int) -> None:
        self.game.set_seed(seed)
        self._call(self.game.new_episode)

    def press(self, buttons: list[float]) -> None:
        self._call(self.game.make_action, buttons, TICS_PER_STEP)

    def close(self) -> None:
        if self.inherited:
            return
        with contextlib.suppress(EngineError):
            self._call(self.game.close)
        self._settings.unlink(missing_ok=True)

    def end_stall(self, seconds_over: int) -> None:
        self._stalled = True
        if seconds_over == _SECONDS_TO_WAKE:
            print("An engine has died in a way that leaves its caller waiting for ever.", file=sys.stderr, flush=True)
            Engine.last_resort()
        janitor.kill_engines(self._settings)

    def _call[*Arguments](self, function: Callable[[*Arguments], object], *arguments: *Arguments) -> None:
        if self.inherited:
            raise EngineError("it belongs to the process that this one was forked from, so call reset first")
        self.seconds_waited = 0
        try:
            function(*arguments)
        except _FAILURES as error:
            raise EngineError(f"no answer for {stall_seconds()} s" if self._stalled else str(error)) from None
        finally:
            self.seconds_waited = None


def _check_shared_memory() -> None:
    """Where it runs out, a bus error ends the engine or its caller without a word."""
    with contextlib.suppress(OSError):
        room = shutil.disk_usage(janitor.SHARED_MEMORY)
        if room.total and room.free < _LEAST_SHARED_BYTES:  # One without a limit gives its size as 0.
            raise RunError(f"{janitor.SHARED_MEMORY} is full, and Doom's engines need it. Free or enlarge it.")


def _in_own_thread(function: Callable[[], object]) -> None:
    """Not by an executor, which refuses work once the main thread has ended."""
    outcome: Future[object] = Future()

    def run() -> None:
        try:
            outcome.set_result(function())
        except Exception as error:  # noqa: BLE001  The caller raises it.
            outcome.set_exception(error)

    with signals.deferred():  # A start that is abandoned leaves shared memory behind.
        (thread := threading.Thread(target=run)).start()
        thread.join()
    outcome.result(timeout=0)


class _Watchdog:
    """Waiting for the engine has no timeout, so a thread kills a silent one, which makes the waiting call raise."""

    engines: ClassVar[weakref.WeakSet[Engine]] = weakref.WeakSet()
    _owner = 0

    @classmethod
    def watch(cls, engine: Engine) -> None:
        with _watchdog_lock:
            if cls._owner != os.getpid():
                cls._owner = os.getpid()
                threading.Thread(target=cls._patrol, daemon=True, name="engine watchdog").start()
            cls.engines.add(engine)

    @classmethod
    def _patrol(cls) -> None:
        # It counts its own naps and reads no clock, so a machine that slept is no stall.
        while True:
            time.sleep(1)
            cls._count_a_second()

    @classmethod
    def _count_a_second(cls) -> None:
        with _watchdog_lock:
            engines = list(cls.engines)
        for engine in engines:
            if (waited := engine.seconds_waited) is not None:
                engine.seconds_waited = waited + 1
                if waited >= stall_seconds():
                    engine.end_stall(waited - stall_seconds())


def _after_fork() -> None:
    global _working_folder_lock, _watchdog_lock
    _working_folder_lock, _watchdog_lock = threading.Lock(), threading.Lock()
    while _Watchdog.engines:
        _Watchdog.engines.pop().leave_to_parent()


_numbers = itertools.count()
_working_folder_lock, _watchdog_lock = threading.Lock(), threading.Lock()
os.register_at_fork(after_in_child=_after_fork)
