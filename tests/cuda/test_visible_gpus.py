"""A GPU that CUDA_VISIBLE_DEVICES hides is left alone. This needs one that Vulkan finds too."""

import child
import pytest

# It is large enough for `auto` to want a GPU.
FIT = """
import numpy as np, spanwood
X = np.random.default_rng(0).random((100_000, 64), np.float32)
print(spanwood.HDBSCAN().fit(X).device_, *spanwood.devices())
"""


@pytest.mark.parametrize("hiding", ["", "-1"])
def test_a_hidden_gpu_is_not_reached_through_vulkan(hiding):
    ran, *usable = child.run(FIT, CUDA_VISIBLE_DEVICES=hiding).split()
    ran_there, *all_usable = child.run(FIT, CUDA_VISIBLE_DEVICES="0").split()
    assert (ran, ran_there) == ("cpu", "cuda:0")
    adapters, all_adapters = ([n for n in names if "wgpu" in n] for names in (usable, all_usable))
    assert len(adapters) == len(all_adapters) - 1
