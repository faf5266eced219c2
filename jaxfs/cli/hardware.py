"""The command's use of the machine. The library itself changes none of JAX's settings."""

import os
import shutil
import subprocess
import warnings

import jax
import platformdirs

DEVICES = ("auto", "cpu", "gpu", "all")


def configure_process() -> None:
    """What the user has set stays as it is."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    defaults = {
        "jax_compilation_cache_dir": str(platformdirs.user_cache_path("jaxfs") / "compiled"),
        "jax_persistent_cache_min_compile_time_secs": 0,
    }
    for name, value in defaults.items():
        if name.upper() not in os.environ:
            jax.config.update(name, value)


def use(device: str) -> str:
    """Set JAX to one of `DEVICES`, and name what it will run on."""
    if device == "cpu":
        jax.config.update("jax_platforms", "cpu")
    first = jax.devices()[0]
    if first.platform == "cpu" and device != "cpu":
        remedy = "Install jaxfs[cuda], and check JAX_PLATFORMS and CUDA_VISIBLE_DEVICES."
        if device == "gpu":
            raise ValueError(f"--device gpu, but JAX finds no GPU. {remedy}")
        if _has_nvidia_card():
            warnings.warn(f"This machine has a GPU, but the search runs on the CPU. {remedy}", stacklevel=1)
    name = (
        first.platform if first.device_kind == first.platform else f"{first.platform} ({first.device_kind})"
    )
    return f"{jax.device_count()} x {name}" if device == "all" else name


def _has_nvidia_card() -> bool:
    program = shutil.which("nvidia-smi")
    return program is not None and b"GPU 0" in subprocess.run([program, "-L"], capture_output=True).stdout
