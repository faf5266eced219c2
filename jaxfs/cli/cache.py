"""Compiled programs, kept on disk between commands. The library itself changes none of JAX's settings.

JAX keeps a program in NAME-HASH-cache and, under a size limit, the time of its last use in NAME-HASH-atime.
"""

import os
import re
import warnings
from contextlib import suppress
from pathlib import Path

import jax
import platformdirs

MAX_BYTES = 64 * 2**20  # not more, since JAX visits every entry before each write
_WARNING = r"Error (reading|writing) persistent compilation cache entry for '(.*?)'|Cache value for key"


def enable() -> None:
    """What the user has set stays as it is, and a folder of theirs gets neither a limit nor repairs."""
    defaults: dict[str, object] = {
        "jax_persistent_cache_min_compile_time_secs": 0,
        # A GPU's autotuning would get a folder that no limit counts, and fail if it could not write there.
        "jax_persistent_cache_enable_xla_caches": "none",
    }
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        defaults |= {"jax_compilation_cache_dir": str(_folder()), "jax_compilation_cache_max_size": MAX_BYTES}
        warnings.filterwarnings("always", _WARNING)  # two damaged entries may give the same message
        with suppress(OSError):  # one entry with no time of use would make every write fail
            names = set(os.listdir(_folder()))
            for name in {re.sub("-cache$", "-atime", name) for name in names} - names:
                (_folder() / name).touch()
    for name, value in defaults.items():
        if name.upper() not in os.environ:
            jax.config.update(name, value)


def handle_warning(message: str) -> bool:
    """Say whether this is JAX's warning about the command's own cache, which can only cost time.

    After failing to read an entry JAX compiles the program, but overwrites nothing. So the entry is deleted
    here. The warning gives only its NAME, and of the entries with that name it is the one last used.
    """
    if not (found := re.search(_WARNING, message)) or "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return False
    with suppress(OSError):
        times = _folder().glob(f"{found[2]}-*-atime") if found[1] == "reading" else ()
        by_use = sorted(times, key=lambda path: int.from_bytes(path.read_bytes(), "little"))
        is_unlimited = os.environ.get("JAX_COMPILATION_CACHE_MAX_SIZE") == "-1"  # so JAX notes no times
        for path in by_use if is_unlimited else by_use[-1:]:
            path.with_name(path.name.removesuffix("atime") + "cache").unlink(missing_ok=True)
    return True


def _folder() -> Path:
    return platformdirs.user_cache_path("jaxfs") / "compiled"
