"""Sample Factory's APPO on the reference workload. It prints its steps and recent score until it is stopped.

Further flags go to Sample Factory. It needs an environment of its own, with NumPy 1.
"""

import sys

from reference_task import ENVS, HIDDEN, MINIBATCH, ROLLOUT, HealthGathering, announce, encoder
from sample_factory.algo.runners.runner import AlgoObserver
from sample_factory.algo.utils.context import global_model_factory
from sample_factory.cfg.arguments import parse_full_cfg, parse_sf_args
from sample_factory.envs.env_utils import register_env
from sample_factory.model.encoder import Encoder
from sample_factory.train import make_runner

FLAGS = [
    "--env=reference",
    "--train_dir=.",
    "--device=cpu",
    "--use_rnn=False",
    "--obs_scale=255",
    "--normalize_input=False",
    "--num_workers=2",
    f"--num_envs_per_worker={ENVS // 2}",
    f"--rollout={ROLLOUT}",
    f"--batch_size={MINIBATCH}",
    f"--num_batches_per_epoch={ENVS * ROLLOUT // MINIBATCH}",
    "--num_epochs=1",
    "--decorrelate_envs_on_one_worker=False",
    "--decorrelate_experience_max_seconds=0",
]


class ReferenceEncoder(Encoder):
    def __init__(self, cfg, space):
        super().__init__(cfg)
        self.layers = encoder()

    def forward(self, observations):
        return self.layers(observations["obs"])

    def get_out_size(self):
        return HIDDEN


class Counter(AlgoObserver):
    def on_training_step(self, runner, training_iteration_since_resume):
        announce(runner.env_steps.get(0, 0), runner.policy_avg_stats.get("score", [[]])[0])


def make_env(name, cfg, env_config, render_mode=None):
    return HealthGathering()


if __name__ == "__main__":
    register_env("reference", make_env)
    global_model_factory().register_encoder_factory(ReferenceEncoder)
    flags = FLAGS + sys.argv[1:]
    _, runner = make_runner(parse_full_cfg(parse_sf_args(flags)[0], flags))
    runner.register_observer(Counter())
    runner.init()
    runner.run()
