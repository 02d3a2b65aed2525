import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensorium import UserError
from sensorium.features.inputs import parse_input
from sensorium.features.known import BUILT_IN


def canonical(text):
    return str(parse_input(text, BUILT_IN))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" Labels + GRAY ", "gray+labels"),
        ("labels:MISS = 0.30, delay=2+gray", "gray+labels:delay=2,miss=0.3"),
        ("labels:miss=0", "labels"),
        ("depth:range=9e+2", "depth:range=900"),
        ("labels:role=critic+labels:miss=.5", "labels:miss=0.5+labels:role=critic"),
    ],
)
def test_an_input_has_one_spelling(text, expected):
    assert canonical(text) == expected


@given(
    st.permutations(["gray:noise=0.1", "depth", "labels:miss={}", "direct", "depth:role=aux"]),
    st.floats(0, 1, width=16),
)
def test_order_does_not_matter_and_the_spelling_means_the_same(parts, miss):
    text = canonical("+".join(parts).format(round(miss, 6)))
    assert text == canonical("+".join(sorted(parts)).format(round(miss, 6))) == canonical(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("grey", "Did you mean 'gray'"),
        ("labels:mis=0.3", "Did you mean 'labels.miss'"),
        ("labels:miss=30", "labels.miss cannot be '30'"),
        ("labels:miss=nan", "labels.miss cannot be"),
        ("labels:miss=0,3", "'3' is not"),
        ("labels:miss=0.1,miss=0.2", "given twice"),
        ("gray+gray", "gray twice"),
        ("gray+", "empty part"),
        ("labels:role=critic", "nothing to see"),
        ("variables:names=helth", "Did you mean 'HEALTH'"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(UserError, match=re.escape(message)):
        canonical(text)
