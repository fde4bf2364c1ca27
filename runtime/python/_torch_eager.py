"""Makes the functions of torch/eager.h, if this Python and this PyTorch lay things out as those expect."""

import ctypes as c
import functools
import sys
from collections.abc import Callable
from typing import Any

import torch

from ._tables import pointer, size_t, struct

Findings = struct(tensor=pointer, parameter=pointer, keys_offset=size_t, plain=c.c_uint64, autograd=c.c_uint64)
WORD = c.sizeof(pointer)
IMPLEMENTATION_BYTES = 184  # of a c10::TensorImpl in PyTorch 2.10


def bits_of(*names: str) -> int:
    keys = [torch._C.DispatchKeySet(torch._C._dispatch_key_parse(name)) for name in names]
    return int(functools.reduce(lambda a, b: a | b, keys).raw_repr())


def offsets_of_keys(tensor: torch.Tensor) -> set[int]:
    """Where its implementation may have its dispatch keys."""
    if [pointer.from_address(id(tensor) + WORD * i).value for i in (1, 2)] != [id(type(tensor)), tensor._cdata]:
        return set()
    keys = torch._C._dispatch_keys(tensor).raw_repr()
    return {at for at in range(0, IMPLEMENTATION_BYTES, 8) if c.c_uint64.from_address(tensor._cdata + at).value == keys}


@functools.cache
def findings() -> Any:
    if sys.implementation.name != "cpython":
        return None
    try:
        # The import may be under a mode, which must neither see these tensors nor replace them.
        with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
            samples = [torch.empty(1, dtype=torch.float32, device=device) for device in ("cpu", "meta")]
        (offset,) = set.intersection(*map(offsets_of_keys, samples))
        autograd = bits_of("ADInplaceOrView", "AutogradFunctionality", "AutogradOther", "AutogradNestedTensor")
        plain = bits_of("CPU", "CUDA", "AutocastCPU", "AutocastCUDA", "AutogradCPU", "ADInplaceOrView")
    except (AttributeError, RuntimeError, TypeError, ValueError):
        return None
    return Findings(id(torch.Tensor), id(torch.nn.Parameter), offset, plain, autograd)


def decline(*arguments: Any) -> Any:
    return NotImplemented


def eager_function(native: c.CDLL, op: int, passing: str) -> Callable[..., Any]:
    """It takes the arguments of the op's schema, and gives NotImplemented if the call needs the dispatcher."""
    make = c.PYFUNCTYPE(pointer, pointer, c.c_char_p, pointer)(("opc_torch_eager", native))
    address = findings() and make(op, passing.encode(), c.byref(findings()))
    return c.cast(address, c.py_object).value if address else decline
