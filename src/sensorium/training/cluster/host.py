"""The Ray actor that looks after one run on a node, as the command does on one machine."""

import contextlib
import dataclasses
import time
from dataclasses import dataclass, field
from typing import Any

import ray

from sensorium.storage.run import RunFolder
from sensorium.system import janitor
from sensorium.training.channel import Outcome, Progress
from sensorium.training.cluster import mirror
from sensorium.training.cluster.bundle import Bundle
from sensorium.training.launching import Launcher, end
from sensorium.training.train_job import TrainJob

_POLL_SECONDS = 2


@dataclass
class News:
    progress: Progress | None = None
    outcome: Outcome | None = None
    files: list[tuple[str, Any]] = field(default_factory=list)
    """Each as a reference into Ray's object store."""
    names: list[str] | None = None
    """All that the folder has, if `files` brings it up to date."""


class Host:
    def __init__(self) -> None:
        self._folder = janitor.private_folder() / "run"

    def start(self, job: TrainJob, bundle: Bundle, files: list[tuple[str, Any]]) -> News:
        self._folder.mkdir()
        mirror.write(self._folder, ((name, ray.get(content)) for name, content in files), dict(files))
        self._watch = mirror.Watch(self._folder)
        job = dataclasses.replace(job, folder=RunFolder(self._folder), config=bundle.unpack(job.config))
        self._launcher = Launcher()
        self._launcher.begin(job, last=True)
        return News()

    def poll(self) -> News:
        news, deadline = News(), time.monotonic() + _POLL_SECONDS
        while news.outcome is None and self._launcher.line.poll(max(0, deadline - time.monotonic())):
            if isinstance(message := self._launcher.receive(), Progress):
                news.progress = message
            else:
                news.outcome = message
                end([self._launcher])
        return self._with_files(news) if news.outcome or self._watch.has_saved() else news

    def stop(self) -> News:
        end([self._launcher])
        return self._with_files(News())

    def _with_files(self, news: News) -> News:
        with contextlib.suppress(FileNotFoundError):  # The next poll then brings the newer checkpoint.
            files, news.names = self._watch.changes()
            news.files = [(name, ray.put(content)) for name, content in files]
        return news
