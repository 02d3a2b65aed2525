import numpy as np
import pytest
import torch
from gymnasium import spaces
from helpers import HEALTH
from hypothesis import example, given
from hypothesis import strategies as st
from torch.nn import functional

from sensorium.distributions import Categorical
from sensorium.envs.loading import Source
from sensorium.layout import Slot
from sensorium.networks.convolution import Strided
from sensorium.networks.layers import Dense
from sensorium.networks.model import ActorCriticNetwork
from sensorium.networks.optimizer import Optimizer
from sensorium.networks.predictor import FixedPredictor, Predictor
from sensorium.networks.scaling import TailStretch
from sensorium.networks.settings import NetworkSettings
from sensorium.networks.weights import Weights
from sensorium.training.calibration import random_observations


def network_for(layout, **settings):
    return ActorCriticNetwork(layout, Categorical(8), NetworkSettings(**settings))


def samples(layout, count):
    for slot in layout.values():
        slot.space.seed(0)
    return {key: np.stack([slot.space.sample() for _ in range(count)]) for key, slot in layout.items()}


def tensors(arrays):
    return {key: torch.from_numpy(array) for key, array in arrays.items()}


@pytest.mark.parametrize(
    ("shape", "dtype"), [((3, 48, 64), np.uint8), ((1, 45, 39), np.uint8), ((2, 21, 30), np.float32)]
)
def test_the_convolution_over_blocks_is_the_8_by_8_one(shape, dtype):
    layout = {"image": Slot("image", spaces.Box(0, 255, shape, dtype))}
    encoder, images = network_for(layout).actor.encoders[0], tensors(samples(layout, 2))["image"]
    first, second = encoder.layers
    filters = first.weight.reshape(16, shape[0], 4, 4, 2, 2).permute(0, 1, 4, 2, 5, 3).reshape(16, shape[0], 8, 8)
    scaled = images / 255
    expected = second(functional.conv2d(scaled, filters, first.bias, stride=4, padding=2).relu()).relu()
    torch.testing.assert_close(
        encoder(torch.float32, images), expected.permute(0, 2, 3, 1).flatten(1), atol=1e-3, rtol=1e-4
    )


def test_an_offset_changes_nothing_in_an_image_of_floats():
    layout = {"image": Slot("image", spaces.Box(0, 1, (1, 24, 24)))}
    images, outputs = 0.02 * samples(layout, 20)["image"], []
    for offset in (0, 0.98):
        network = network_for(layout)
        network.calibrate(seen := {"image": images + np.float32(offset)})
        outputs.append(network.actor(tensors(seen)))
    torch.testing.assert_close(*outputs, atol=1e-3, rtol=0)


def test_the_2017_network_has_the_protocols_size():
    count = Weights(network_for(Source(HEALTH).task("gray").layout, preset="2017")).count
    assert count == (16 * 64 + 16) + (32 * 16 * 16 + 32) + (1536 * 1024 + 1024) + 1025 * 8 + 1025


@pytest.mark.parametrize("idle", [0, 200, 256])
def test_the_cheaper_backward_pass_gives_pytorchs_gradients(idle):
    torch.manual_seed(0)
    layer, inputs, weights = Dense(512, 256), torch.randn(9, 512, requires_grad=True), torch.randn(9, 256)
    layer.bias.data[:idle] = -100
    leaves = inputs, layer.weight, layer.bias
    ours = torch.autograd.grad((layer(inputs).relu() * weights).sum(), leaves)
    theirs = torch.autograd.grad((functional.linear(*leaves).relu() * weights).sum(), leaves)
    assert ours[1].is_sparse == bool(idle)
    with torch.inference_mode():
        torch.testing.assert_close(layer(inputs), functional.linear(*leaves))
    torch.testing.assert_close([gradient.to_dense() for gradient in ours], theirs)


def test_a_large_layer_gives_the_same_with_its_product_turned(monkeypatch):
    monkeypatch.setattr("sensorium.networks.layers._BY_ONEDNN", False)
    monkeypatch.setattr("sensorium.networks.layers._TURNED_BATCHES", [16])
    torch.manual_seed(0)
    layer, inputs = Dense(1536, 1024), torch.randn(16, 1536)
    torch.testing.assert_close(layer(inputs), functional.linear(inputs, layer.weight, layer.bias))


@given(st.integers(1, 6), st.integers(1, 3), st.integers(0, 2), st.integers(6, 9), st.integers(6, 9), st.booleans())
@example(4, 2, 1, 12, 16, True)
@example(6, 3, 0, 9, 6, False)
def test_a_strided_convolution_gives_pytorchs_gradients(size, stride, padding, height, width, channels_last):
    torch.manual_seed(0)
    order = torch.channels_last if channels_last else torch.contiguous_format
    layer = Strided(3, 5, size, stride, padding).to(memory_format=order)
    leaves = torch.randn(2, 3, height, width).to(memory_format=order).requires_grad_(), layer.weight, layer.bias
    outputs = layer(leaves[0]), functional.conv2d(*leaves, stride, padding)
    torch.testing.assert_close(*(torch.autograd.grad(output.sin().sum(), leaves) for output in outputs))


def test_updates_in_parts_equal_pytorchs_adam():
    layout = Source(HEALTH).task("gray+direct").layout
    ours, theirs = Weights(network_for(layout)), network_for(layout)
    optimizer, reference = (
        Optimizer(ours, "adam", (0.95, 0.999), 1e-4),
        torch.optim.Adam(theirs.parameters(), 1e-3, (0.95, 0.999), 1e-4),
    )
    gradient, batch = torch.zeros(ours.size), tensors(samples(layout, 1))

    def loss(network):
        output = network(batch, torch.zeros(1, 0))
        return (output.value - 1).square().sum() + output.parameters.log_softmax(1)[0, 0]

    for done in range(3):
        ours.differentiate(loss(ours.network), ours.views(gradient))
        for part in (ours.share(index, 3) for index in range(3)):
            optimizer.step(gradient[part], done, 1e-3, shrink=2, part=part)
        reference.zero_grad()
        (loss(theirs) / 2).backward()
        theirs.actor.dense.weight.grad = theirs.actor.dense.weight.grad.to_dense()
        reference.step()
    for name, array in ours.export().items():
        np.testing.assert_allclose(array, theirs.state_dict()[name], atol=2e-5)


@pytest.mark.parametrize("memory", ["gru", "lstm"])
def test_an_unroll_equals_acting_step_by_step_across_resets(memory):
    layout = {"seen": Slot("vector", spaces.Box(-1, 1, (3,)))}
    network, seen = network_for(layout, memory=memory, hidden=8), tensors(samples(layout, 32))["seen"].view(2, 16, 3)
    first = torch.zeros(2, 16, dtype=torch.bool)
    first[0, [2, 10]] = first[1, [0, 1, 4]] = True  # Stretches of 1, 1, 2, 6 and 6 steps.
    state = start = torch.ones(2, network.memory.size)
    values = []
    for step in range(16):
        output = network({"seen": seen[:, step]}, state * ~first[:, step, None])
        state = output.memory
        values.append(output.value)
    unrolled, stepwise = network({"seen": seen.flatten(0, 1)}, start, first), torch.stack(values, 1).flatten()
    torch.testing.assert_close((unrolled.value, unrolled.memory), (stepwise, state))
    weights = list(network.memory.parameters())
    torch.testing.assert_close(*(torch.autograd.grad(value.sum(), weights) for value in (unrolled.value, stepwise)))


def test_every_feature_reaches_the_policy_at_about_unit_size():
    task = Source(HEALTH).task("gray+rgb+depth+labels+direct+variables+map:size=80")
    network, seen = network_for(task.layout), random_observations(task, steps=400)
    network.calibrate(seen)
    memory = torch.zeros(400, 0)
    whole = network(tensors(seen), memory).hidden
    for (key, array), scale in zip(seen.items(), network.scales, strict=True):
        assert 0.5 < scale(torch.from_numpy(array)).abs().max() < 12, key
        assert (network(tensors(seen | {key: array[::-1].copy()}), memory).hidden - whole).abs().max() > 0.1, key


@pytest.mark.parametrize("frames", [1, 2])
def test_a_trace_of_noise_leaves_a_vectors_scale_alone(frames):
    factors = []
    for text in ("raw", "raw:noise=0.001", "raw:dropout=0.001"):
        task = Source("Taxi-v4").task(text)
        network = network_for(task.layout, frames=frames)
        network.calibrate(random_observations(task, frames, steps=200))
        factors.append(network.scales[0].factor.median().item())
    assert factors == pytest.approx([40] * 3)


def test_without_calibration_bytes_are_divided_by_255_in_a_vector_too():
    layout = {"ram": Slot("vector", spaces.Box(0, 255, (2,))), "other": Slot("vector", spaces.Box(-5, 5, (2,)))}
    assert [scale(torch.full((2,), 255.0)).tolist() for scale in network_for(layout).scales] == [[1, 1], [255, 255]]


def test_features_for_training_only_never_reach_the_policy():
    layout = Source(HEALTH).task("gray+labels:role=critic+depth:role=aux").layout
    network, seen, memory = network_for(layout), tensors(samples(layout, 4)), torch.zeros(4, 0)
    output, deployed = network(seen, memory), network({"gray": seen["gray"]}, memory)
    assert torch.equal(output.parameters, deployed.parameters)
    assert not torch.equal(output.value, network(seen | {"critic_labels": 0 * seen["critic_labels"]}, memory).value)
    assert torch.equal(output.value, network(seen | {"aux_depth": 0 * seen["aux_depth"]}, memory).value)
    [gradient] = torch.autograd.grad(
        network.auxiliary_loss(output.hidden, seen), network.actor.encoders[0].layers[0].weight
    )
    assert gradient.any()


def test_bfloat16_and_the_fixed_batch_agree_with_the_plain_network():
    layout = Source(HEALTH).task("gray+direct").layout
    exact, rounded = (Weights(network_for(layout, memory="gru"), precision) for precision in ("float32", "bfloat16"))
    seen, memory = samples(layout, 3), np.ones((3, 256), np.float32)
    assert rounded.network.actor.dense.weight.dtype == torch.bfloat16
    expected = Predictor(exact.network)(seen, memory)
    for predict, error in (Predictor(rounded.network), 0.03), (FixedPredictor(exact.network, seen, memory), 1e-6):
        for part, true in zip(predict(seen, memory), expected, strict=True):
            np.testing.assert_allclose(part, true, atol=error)


def test_stretching_keeps_order_and_deviation_and_gives_rare_pixels_the_weight():
    image = torch.randn(100_000, generator=torch.Generator().manual_seed(0)).clamp(-2, 2)
    image[:300] = 6
    stretch = TailStretch(channels=2, repeats=1)
    stretch.fit(0, image)
    fitted, untouched = stretch(torch.stack([image, image], 1)).T
    assert torch.equal(untouched, image)
    assert (fitted[image.argsort()].diff() >= 0).all()
    assert fitted.std().item() == pytest.approx(image.std().item(), rel=1e-3)
    # Tails of 4 in 0.3% of the pixels have a deviation of 0.219, and so a gain of 9.14: 6 becomes 42.6.
    assert (fitted[0] / (fitted[-1] / image[-1])).item() == pytest.approx(42.6, abs=0.1)


def test_only_shaded_channels_are_stretched():
    task = Source(HEALTH).task("gray+labels")
    network = network_for(task.layout)
    network.calibrate(random_observations(task, steps=400))
    assert (network.actor.encoders[0].stretch.tail.view(3, 16) > 0).all(1).tolist() == [True, False, False]
    assert network_for(task.layout, preset="2017").actor.encoders[0].stretch is None


def test_the_initial_gain_scales_every_layer_but_the_heads():
    layout = Source(HEALTH).task("gray+direct").layout
    usual, small = (network_for(layout, initial_gain=gain).state_dict() for gain in (1, 0.25))
    for name in (name for name, tensor in usual.items() if name.endswith("weight") and tensor.dim() > 1):
        torch.testing.assert_close(small[name], usual[name] * (0.25 if name.startswith("actor") else 1))
