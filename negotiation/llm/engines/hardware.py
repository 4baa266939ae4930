"""What this process's own machine can do. Only replicas and training workers ask: it brings in torch."""

import os

import torch

from negotiation.runtime.ray_private import cpus_in_quota, free_memory


def usable_cores() -> int:
    """The physical cores that this process may use. Ray's count ignores the affinity that Slurm or taskset gives."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    physical = torch.cpu.get_capabilities().get("num_physical_cores") or allowed
    return max(1, int(min(cpus_in_quota(), allowed, physical)))


def free_bytes(device: str) -> int:
    return free_memory() if device == "cpu" else torch.cuda.mem_get_info()[0]


def has_fast_bfloat16(gpu: bool) -> bool:
    if gpu:
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def expect_varied_lengths() -> None:
    """Turns off cuDNN's attention, which torch prefers on an H100 and which plans for 150 ms for each new shape."""
    torch.backends.cuda.enable_cudnn_sdp(False)
