"""Several devices, on one host or many.

Every host runs the same search on the same table, and only the scoring is shared out. So all hosts hold the
same state, and need agree on nothing but the seed and the moment to stop.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Bool

from jaxfs._utils.seeds import Seed, resolve_seed
from jaxfs._utils.sizes import ceil_div, power_of_two_from
from jaxfs.core.algorithm import Tree
from jaxfs.core.checks import check_count, check_name
from jaxfs.core.programs import jit

Devices = str | int | Sequence[Any] | None
Out = TypeVar("Out")
AXIS = "devices"
DEFAULT_BUDGET = {"cpu": 2**28, "gpu": 2**32}  # bytes of working memory
_PRESUMED_FREE = 2**32  # of a card whose memory this process has not reserved


class DeviceMemoryError(jax.errors.JaxRuntimeError, MemoryError):
    """Also caught as XLA's own error."""


def budget_of(device: jax.Device) -> int | None:
    """A quarter of a card's free memory, rounded so that other work on it seldom changes the programs.

    `bytes_limit` is a share of the whole card, whatever other processes hold. Only `pool_bytes` are this
    process's own: all of the limit if JAX preallocates, and otherwise what it has needed so far.
    """
    if device.platform == "cpu":
        return None
    memory = device.memory_stats() or {}
    in_use, presumed = memory.get("bytes_in_use", 0), memory.get("bytes_limit", _PRESUMED_FREE)
    free = max(memory.get("pool_bytes", 0) - in_use, min(presumed - in_use, _PRESUMED_FREE))
    return min(DEFAULT_BUDGET["gpu"], 2 ** max(20, (free // 4).bit_length() - 1))


def has_bfloat16_cores() -> bool:
    """NVIDIA's cards have them from compute capability 8 (Ampere) on."""
    capability = getattr(jax.local_devices()[0], "compute_capability", "")
    return not capability.startswith(("5.", "6.", "7."))


@contextmanager
def naming_memory_budget() -> Iterator[None]:
    """XLA's out-of-memory error, as one that says what to do."""
    try:
        yield
    except jax.errors.JaxRuntimeError as error:
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        raise DeviceMemoryError(
            "The device ran out of memory. Lower the objective's memory_budget (--memory-budget), or use "
            "fewer runs. If other processes share the card, set XLA_PYTHON_CLIENT_PREALLOCATE=false for all."
        ) from error


def resolve_devices(devices: Devices) -> Mesh | None:
    if devices is None:
        return None
    available = jax.devices()
    if isinstance(devices, str):
        check_name("devices", devices, ["all"])
        devices = available
    elif isinstance(devices, Integral):
        if check_count("devices", devices) > len(available):
            raise ValueError(f"devices={devices}, but JAX sees only {len(available)}.")
        devices = available[: int(devices)]
    chosen: list[Any] = list(devices) if isinstance(devices, Sequence) else [devices]
    if (
        not chosen
        or not all(isinstance(each, jax.Device) for each in chosen)
        or len(set(chosen)) < len(chosen)
    ):
        raise ValueError(
            f"devices must be 'all', a number, or distinct ones of jax.devices(), not {devices!r}."
        )
    if (hosts := {device.process_index for device in chosen}) != {jax.process_index()} and (
        len(hosts) < jax.process_count()
    ):
        raise ValueError("devices must be this host's own, or include some of every host's.")
    return Mesh(np.array(chosen), (AXIS,))


def shared_seed(random_state: Seed, mesh: Mesh | None) -> int:
    """Where hosts share a search, the first host's seed."""
    return int(_of_each_host(np.uint32(resolve_seed(random_state)), mesh)[0])


def on_any_host(condition: bool, mesh: Mesh | None) -> bool:
    return bool(_of_each_host(np.bool_(condition), mesh).any())


def _of_each_host(value: np.generic, mesh: Mesh | None) -> np.ndarray:
    if mesh is None or not mesh.is_multi_process:
        return np.array([value])
    return multihost_utils.process_allgather(value).ravel()


def replicate(tree: Tree, mesh: Mesh) -> Tree:
    """A copy on every device. JAX checks that all hosts give the same values."""
    return jax.device_put(jax.device_get(tree), NamedSharding(mesh, PartitionSpec()))


def share_masks(
    function: Callable[[Tree, Array], Out], data: Tree, masks: Bool[np.ndarray, "p d"], mesh: Mesh
) -> Out:
    """`function(data, masks)`, with a share of the masks on each device. `data` is replicated."""
    each = power_of_two_from(ceil_div(len(masks), mesh.size))  # few sizes, so few compilations
    padded = np.resize(masks, (mesh.size * each, masks.shape[1]))
    return jax.tree.map(
        lambda field: np.asarray(field)[: len(masks)], _share(data, padded, function=function, mesh=mesh)
    )


@jit
def _share(data: Tree, masks: Array, *, function: Callable[[Tree, Array], Out], mesh: Mesh) -> Out:
    def on_device(data: Tree, masks: Array) -> Out:
        return jax.lax.all_gather(function(data, masks), AXIS, tiled=True)

    whole, shares = PartitionSpec(), PartitionSpec(AXIS)
    return jax.shard_map(on_device, mesh=mesh, in_specs=(whole, shares), out_specs=whole, check_vma=False)(
        data, masks
    )
