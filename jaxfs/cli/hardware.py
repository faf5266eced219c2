"""The device that a command runs on."""

import shutil
import subprocess
import warnings

import jax


def use(device: str) -> str:
    """Set JAX to a choice of --device, and name what it will run on."""
    if device == "cpu":
        jax.config.update("jax_platforms", "cpu")
    first = jax.devices()[0]
    if first.platform == "cpu" and device != "cpu":
        remedy = "Install jaxfs[cuda] or jaxfs[cuda12], and check JAX_PLATFORMS and CUDA_VISIBLE_DEVICES."
        if device == "gpu":
            raise ValueError(f"--device gpu, but JAX finds no GPU. {remedy}")
        if _has_nvidia_card():
            warnings.warn(f"This machine has a GPU, but the search runs on the CPU. {remedy}", stacklevel=1)
    name = first.platform + f" ({first.device_kind})" * (first.device_kind != first.platform)
    return f"{jax.device_count()} x {name}" if device == "all" else name


def _has_nvidia_card() -> bool:
    program = shutil.which("nvidia-smi")
    return program is not None and b"GPU 0" in subprocess.run([program, "-L"], capture_output=True).stdout
