"""A device `standin`, which computes on the CPU and refuses what a GPU would.

Importing it changes PyTorch for the whole process, so only a fresh one does.
"""

import threading

import torch
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("standin")
DEVICE = torch.device("standin:0")
aten = torch.ops.aten
threads = set()  # the names of those that have used it


class OnDevice(torch.Tensor):
    def __new__(cls, values):
        if values.dtype == torch.float64:
            raise TypeError("the stand-in has no float64")
        tensor = torch.Tensor._make_wrapper_subclass(
            cls,
            values.shape,
            strides=values.stride(),
            storage_offset=values.storage_offset(),
            dtype=values.dtype,
            device=DEVICE,
        )
        tensor.on_cpu = values
        return tensor

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __deepcopy__(self, memo):
        copy = self.detach().clone().requires_grad_(self.requires_grad)
        copy._is_param = getattr(self, "_is_param", False)
        return copy

    def __tensor_flatten__(self):
        return ["on_cpu"], None

    @staticmethod
    def __tensor_unflatten__(inner, *_):
        return OnDevice(inner["on_cpu"])

    def tolist(self):
        return self.on_cpu.tolist()

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        threads.add(threading.current_thread().name)
        tensors = [each for each in tree_leaves((args, kwargs)) if torch.is_tensor(each)]
        if function is not aten.copy_.default and any(t.is_cpu and t.ndim for t in tensors):
            raise RuntimeError(f"{function} got tensors on two devices")
        target = kwargs.pop("device", None) or DEVICE
        given = {id(each.on_cpu): each for each in tensors if isinstance(each, cls)}
        args, kwargs = tree_map(lambda each: getattr(each, "on_cpu", each), (args, kwargs))
        if function is aten.copy_.default and id(args[0]) not in given:
            target = args[0].device

        def wrapped(each):
            if not torch.is_tensor(each) or target.type == "cpu":
                return each
            return given[id(each)] if id(each) in given else cls(each)

        return tree_map(wrapped, function(*args, **kwargs))


def _on_cpu(function):
    def run(*args, **kwargs):
        threads.add(threading.current_thread().name)
        return OnDevice(function(*args, **kwargs | {"device": "cpu"}))

    return run


_library = torch.library.Library("aten", "IMPL")
for _factory in aten.empty.memory_format, aten.empty_strided.default:
    _library.impl(_factory, _on_cpu(_factory), "PrivateUse1")
_library.impl(
    aten._copy_from.default,
    lambda source, target, *_: OnDevice.__torch_dispatch__(
        aten.copy_.default, (), (target, source)
    ),
    "PrivateUse1",
)
