import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

import sensorium

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)
os.environ["PYTHONPATH"] = str(Path(__file__).parent)  # So that commands can import the toy environments.


@pytest.fixture
def make():
    """`sensorium.make`, closing what it made."""
    made = []

    def _make(*arguments, **options):
        made.append(sensorium.make(*arguments, **options))
        return made[-1]

    yield _make
    for env in made:
        env.close()
