"""How large a run's replay is, and how much memory the run needs."""

from sensorium.agents.base import NetworkLearner
from sensorium.agents.dqn import Replaying
from sensorium.agents.tabular.table import count_states
from sensorium.errors import UserError
from sensorium.replay.memory import Design
from sensorium.training.config import CALIBRATION_STEPS, EVALUATION_GAMES, RunConfig

_MEGABYTE = 2**20


def replay_design(config: RunConfig, games: int) -> Design:
    """With the part of the capacity that falls to so many of the run's games."""
    learner = config.learner
    assert isinstance(learner, Replaying)
    return Design(
        config.task.layout,
        -(-min(learner.capacity, config.run.steps) * games // learner.games),
        games,
        config.network.frames,
        learner.n_step,
        learner.priority,
        learner.eviction == "least_surprising",
        learner.heads,
        learner.head_share,
        config.run.seed,
    )


def replay_bytes(config: RunConfig) -> int:
    return replay_design(config, config.learner.games).bytes if isinstance(config.learner, Replaying) else 0


def memory_bytes(config: RunConfig) -> int:
    """A rough upper estimate."""
    task, learner, width = config.task, config.learner, config.network.width
    processes = max(config.run.cores, learner.processes)
    games = learner.games + min(config.evaluation.episodes, config.run.cores * EVALUATION_GAMES)
    fixed = (300 + 100 * processes) * _MEGABYTE + games * task.bytes_per_game
    if not isinstance(learner, NetworkLearner):
        return fixed + 32 * count_states(task.layout) * (learner.distribution(task.actions).outputs + 1)
    seen = task.observation_bytes * config.network.frames
    weights = 4 * width * (task.observation_bytes + (8 * width if config.network.memory != "none" else 0))
    # Activations and their gradients take some tens of bytes for each byte of observation.
    learning = learner.batch_size * (32 * seen + 16 * width)
    calibration = 16 * CALIBRATION_STEPS * seen * config.network.normalise_inputs
    experience = learner.transitions_held * (seen + 100) + replay_bytes(config)
    return fixed + (4 + 2 * processes) * weights + max(learning + experience, calibration)


def check_memory(config: RunConfig, there: int) -> None:
    if (needed := memory_bytes(config)) > there:
        raise UserError(
            f"One run would need about {needed / 2**30:.1f} GB of memory, and there are {there / 2**30:.1f} GB. "
            "Use fewer games, shorter rollouts, a smaller network or a smaller replay."
        )
