"""Which device to use, and whether work fits in its memory."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
import torch

from flowcore.errors import OUT_OF_MEMORY, ModelError

CGROUP = Path("/sys/fs/cgroup")
# How the CPU and MPS allocators, CUDA and mmap word their plain RuntimeErrors.
FAILED_ALLOCATION = re.compile("DefaultCPUAllocator|out of memory|Cannot allocate memory")


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        reusable = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + reusable
    free = psutil.virtual_memory().available
    # In a container the host's free memory is not ours to take.
    try:
        return min(free, int((CGROUP / "memory.max").read_text()) - psutil.Process().memory_info().rss)
    except (OSError, ValueError):
        return free


def require(needed: int, device: torch.device, subject: str, way_out: str) -> None:
    if needed > (free := free_bytes(device)):
        raise ModelError(
            f"{subject} needs about {needed / 2**30:.1f} GB of memory and {free / 2**30:.1f} GB is free; "
            f"{way_out}."
        )


@contextmanager
def out_of_memory_explained() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or FAILED_ALLOCATION.search(str(error)):
            raise ModelError(OUT_OF_MEMORY) from None
        raise
