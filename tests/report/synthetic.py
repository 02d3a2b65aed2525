"""Study folders with known scores, written through the same records that training uses."""

from dataclasses import dataclass, field

import numpy as np

from sensorium.settings import override
from sensorium.storage.run import RunFolder, RunRecord, TaskFacts, TransferRecord
from sensorium.storage.study import Compare, PlannedRun, StudyRecord

HEALTH = TaskFacts(score="steps survived + health left", landmarks={"survives the whole episode": 525})
DEATHMATCH = TaskFacts(score="kills", companion="damage")
MISS = "the share of objects that the detector misses, drawn anew at each step, from 0 to 1"


@dataclass
class Synthetic:
    """Adds runs to a folder; `plan` then makes it a study."""

    path: object
    steps: int = 600_000
    episodes: int = 2
    planned: list = field(default_factory=list)

    def run(self, input, seed, curve, *, env="maze", agent="ppo", swept=None, floor=100, **details):
        """`curve` is each evaluation's mean score, a final score that is reached early, or None for a missing run."""
        name = f"runs/{len(self.planned)}"
        self.planned.append(PlannedRun(folder=name, env=env, input=input, agent=agent, seed=seed, swept=swept or {}))
        folder = RunFolder(self.path / name)
        if curve is not None:
            curve = [floor or 0, curve, curve, curve, curve] if np.isscalar(curve) else curve
            self._write(folder, self.planned[-1], np.array(curve, dtype=float), floor, **details)
        return folder

    def cell(self, input, finals, **details):
        return [self.run(input, seed, final, **details) for seed, final in enumerate(finals)]

    def plan(self, name="study", exploratory=None, spec=None, **compare):
        self.path.mkdir(parents=True, exist_ok=True)
        spec = spec or {"inputs": list(dict.fromkeys(plan.input for plan in self.planned)), "compare": compare}
        record = StudyRecord(name=name, spec=spec, compare=Compare(**compare), runs=self.planned)
        record.exploratory = exploratory
        record.write(self.path / "study.json")
        return self.path

    def _write(self, folder, plan, curve, floor, settings=None, damage=None, speed=2000, **facts):
        folder.path.mkdir(parents=True)
        options = {key: value for key, value in plan.swept.items() if key.startswith(("labels.", "gray."))}
        config = {
            "env": plan.env,
            "input": "+".join(_with_options(feature, options) for feature in plan.input.split("+")),
            "agent": plan.agent,
            "seed": plan.seed,
            "steps": self.steps,
            "evaluation": {"episodes": self.episodes, "actions": "sample"},
            plan.agent: {"epochs": 2, "learning_rate": 0.0007},
        }
        changes = {key: value for key, value in plan.swept.items() if key not in options} | (settings or {})
        defaults = {
            "status": "done",
            "steps": self.steps,
            "train_seconds": self.steps / speed,
            "option_notes": dict.fromkeys(options, MISS),
            "parameters": 1_600_000,
            "observation_bytes": 3072,
            "versions": {"torch": "2.13.0"},
            "hardware": {"processor": "Model A"},
        }
        RunRecord(config=override(config, changes), swept=plan.swept, **defaults | facts).write(folder.record_file)
        steps = np.linspace(0, self.steps, len(curve)).round()
        folder.progress.append([{"step": step, "train_seconds": step / speed, "loss": np.nan} for step in steps[1:]])
        if not self.episodes:
            return
        episodes = np.arange(self.episodes)
        offsets = episodes - episodes.mean()
        columns = {
            "step": np.repeat(steps, self.episodes),
            "episode": np.tile(episodes, len(curve)),
            "score": np.add.outer(curve, offsets).ravel(),
            "length": np.full(len(curve) * self.episodes, 50),
        }
        if damage is not None:
            columns["damage"] = np.full(len(curve) * self.episodes, damage)
        rows = np.column_stack(list(columns.values()))
        np.savetxt(folder.evaluations.path, rows, fmt="%.12g", delimiter=",", header=",".join(columns), comments="")
        if floor is not None:
            folder.floor.append([{"episode": i, "score": floor + offsets[i], "length": 50} for i in episodes])


def _with_options(feature, options):
    own = [f"{key.partition('.')[2]}={v}" for key, v in options.items() if v and key.startswith(f"{feature}.")]
    return f"{feature}:{','.join(own)}" if own else feature


def add_transfer(folder, level, score, **fields):
    """`score` is each episode's, or one for all of the run's episodes."""
    scores = [score] * folder.record().config["evaluation"]["episodes"] if np.isscalar(score) else score
    folder.transfer_folder.mkdir(exist_ok=True)
    options = {"labels.miss": level}
    record = TransferRecord(
        input=f"labels:miss={level}", options=options, score=np.mean(scores), scores=scores, **fields
    )
    record.write(folder.transfer_folder / f"{level}.json")


def finish(job, score, **measures):
    """Leave in a planned job's folder the three files that a finished run cannot do without."""
    job.folder.path.mkdir(parents=True)
    job.config.record().model_copy(update={"status": "done", "steps": job.steps}).write(job.folder.record_file)
    episodes = range(job.config.evaluation.episodes)
    job.folder.floor.append([{"episode": episode, "score": 0} for episode in episodes])
    job.folder.evaluations.append(
        [
            {"step": step, "episode": episode, "score": score, **measures}
            for step in (0, job.steps)
            for episode in episodes
        ]
    )


def protocol_study(path, seeds=5, evaluations=50, episodes=200):
    """Seven inputs on two environments, with noisy S-shaped curves."""
    random = np.random.default_rng(0)
    study = Synthetic(path, steps=32_000_000, episodes=episodes)
    skills = {
        "gray": (0.9, 0.05),
        "depth": (0.2, 0.1),
        "labels": (0.55, 0.7),
        "direct": (0.15, 0.7),
        "gray+depth": (0.7, 0.05),
        "gray+labels": (1, 1),
        "depth+labels": (1, 0.95),
    }
    progress = np.linspace(0, 1, evaluations)
    for index, (env, task, floor, gain) in enumerate(
        [("health_gathering_supreme", HEALTH, 100, 450), ("deathmatch", DEATHMATCH, 0.5, 6.5)]
    ):
        for input, skill in skills.items():
            for seed in range(seeds):
                pace = random.uniform(0.8, 1.2) * (0.12 if "labels" in input else 0.6)
                height = abs(skill[index] + random.normal(0, 0.06))
                curve = floor + gain * (height * np.tanh((progress / pace) ** 2) + random.normal(0, 0.015, evaluations))
                damage = 60 * curve[-1] * random.uniform(0.8, 1.2) if task.companion else None
                speed = random.normal(3000 - 100 * len(input), 50)
                study.run(input, seed, curve, env=env, agent="ga3c", floor=floor, task=task, damage=damage, speed=speed)
    return study.plan("protocol")
