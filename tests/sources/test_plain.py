import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from mixable.errors import StateError
from mixable.sources.plain import pack_state, unpack_state

INTEGERS = st.integers(-(2**63), 2**63 - 1)
LEAVES = st.none() | st.booleans() | INTEGERS | st.floats() | st.text() | st.binary()
ARRAYS = arrays(st.sampled_from(["f8", "f4", "i8", "?"]), array_shapes(min_dims=0, min_side=0))
STATES = st.recursive(
    LEAVES | ARRAYS,
    lambda inner: st.lists(inner) | st.dictionaries(st.text() | INTEGERS, inner),
    max_leaves=8,
)


@given(STATES)
def test_state_comes_back_as_it_was(state):
    packed = pack_state(state)
    np.testing.assert_equal(unpack_state(packed), state)
    assert pack_state(unpack_state(packed)) == packed


def test_an_array_comes_back_writable():
    unpack_state(pack_state(np.zeros((2, 3)).T))[0, 0] = 1


@pytest.mark.parametrize("state", [{1}, object(), np.array([None]), [len], b"x" * 200])
def test_what_would_not_come_back_or_is_too_large_is_refused(state):
    with pytest.raises(StateError):
        pack_state(state, 100)
