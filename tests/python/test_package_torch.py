"""PyTorch's tensors in the package. Only the zoo's environment has PyTorch."""

import numpy as np
import pytest
from conftest import MLP

import weft

torch = pytest.importorskip("torch")


def test_a_session_takes_a_strided_tensor():
    x = torch.from_numpy(np.load(MLP / "golden/x.npy")).T.contiguous().T
    got = weft.Session(MLP).run({"x": x})["probabilities"]
    np.testing.assert_allclose(got, np.load(MLP / "golden/probabilities.npy"), atol=1e-6)


def test_a_kernel_reads_and_writes_tensors_where_they_are():
    a, b = torch.randn(3, 5), torch.randn(4, 5).bfloat16().T
    whole = torch.zeros(5, 4)
    weft.matmul(a, b, out=whole[2:])
    torch.testing.assert_close(whole, torch.cat([torch.zeros(2, 4), a @ b.float()]))
    with pytest.raises(weft.Error, match="overlaps"):  # So it has seen the tensor's own address.
        weft.matmul(whole[:4], torch.eye(4), out=whole[1:])


def test_a_tensor_that_cannot_be_shared_says_why():
    with pytest.raises(BufferError):
        weft.softmax(torch.ones(2, device="meta"))
