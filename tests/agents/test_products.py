"""The product of wide layers against torch's own, in float64."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from v2xlab.agents.learners import products

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    copies=st.integers(1, 3),
    rows=st.integers(products.MIN_ROWS, 40),
    inputs=st.integers(products.WIDE, 300),
    outputs=st.integers(products.WIDE, 300),
    shared_input=st.booleans(),
    wanted=st.sets(st.integers(0, 2), min_size=1),
)
def test_values_and_gradients_are_baddbmms(copies, rows, inputs, outputs, shared_input, wanted):
    generator = torch.Generator().manual_seed(0)
    shapes = [(1 if shared_input else copies, rows, inputs), (copies, inputs, outputs), (copies, 1, outputs)]
    arguments = [torch.randn(shape, generator=generator) for shape in shapes]

    def result(dtype):
        x, weight, bias = leaves = [a.to(dtype, copy=True).requires_grad_(i in wanted) for i, a in enumerate(arguments)]
        value = products.affine(x.expand(copies, -1, -1), weight, bias)
        # A sum's gradient is one number, expanded.
        gradients = [
            torch.autograd.grad(loss, [leaves[i] for i in wanted], retain_graph=True)
            for loss in (value.sum(), value.square().mean())
        ]
        return value, gradients

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(products, "_AVX512", True)
        (found, found_gradients), expected = result(torch.float32), result(torch.float64)
    assert "Baddbmm" in expected[0].grad_fn.name() and "Baddbmm" not in found.grad_fn.name()
    # float32 sums of 300 terms of size 1.
    torch.testing.assert_close((found, found_gradients), expected, check_dtype=False, rtol=1e-4, atol=2e-4)
