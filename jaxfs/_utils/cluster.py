"""A function mapped over tasks: on a Dask cluster within `using`, and otherwise on this machine.

The function is sent once and the tasks one by one, so the function should hold the table. Dask runs a task
again if its worker dies.

- Workers need the same packages as your process, and any module of yours that it imported. A study's modules
  are looked for in its folder, at the same path. The tables are sent to the workers, and the results come
  back, so they need not see the data or `--out`.
- If a worker dies, Dask runs its task on another. A cell that keeps killing its workers is recorded as
  failed. If the scheduler is lost, the call raises an `OSError`, and a study goes on from its finished cells
  when you start it again.
- An address that refuses the connection is an error at once, and one that does not answer is an error after
  ten seconds. A cluster with no worker yet gets a warning, and is waited for.
- The workers' warnings and exceptions reach you. Within a task, everything runs on that worker.
"""

import gc
import pickle
import socket
import sys
import threading
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future, wait
from contextlib import closing, contextmanager
from contextvars import ContextVar
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4
from weakref import WeakValueDictionary

from joblib import effective_n_jobs
from joblib.parallel import LokyBackend, get_active_backend
from sklearn import config_context, get_config
from sklearn.utils.parallel import Parallel, delayed

from jaxfs._utils import threads

T = TypeVar("T")
R = TypeVar("R")
Scheduler = Any  # an address, a `distributed.Client`, or None

_SECONDS_TO_CONNECT = 10
_client: ContextVar[Any] = ContextVar("client", default=None)
_users_clients: WeakValueDictionary[str, Any] = WeakValueDictionary()  # by address
_starting: list[Future] = []  # this machine's processes
_worker = threading.local()  # on a worker's thread, the function that it last ran


class ClusterError(OSError):
    """A fault of the cluster, rather than of one task."""


@contextmanager
def using(scheduler: Scheduler) -> Iterator[None]:
    """None changes nothing. Nor does any on a worker, whose tasks would wait for each other."""
    if scheduler is None or vars(_worker):
        yield
        return
    with _connected(address_of(scheduler)) as client:
        if not client.nthreads():
            warnings.warn("The Dask cluster has no worker yet, so the work waits for one.", stacklevel=4)
        token = _client.set(client)
        try:
            yield
        finally:
            _client.reset(token)


def address_of(scheduler: Scheduler) -> str | None:
    """A client can be neither copied nor pickled. While it is open, its address leads back to it."""
    if scheduler is None or isinstance(scheduler, str):
        return scheduler
    if not isinstance(scheduler, _distributed().Client) or scheduler.status != "running":
        raise ValueError(f"scheduler must be an address or an open dask Client, not {scheduler!r}.")
    _users_clients[scheduler.scheduler.address] = scheduler
    return scheduler.scheduler.address


def n_workers(n_jobs: int | None = None) -> int:
    """How many tasks `mapped` runs at a time."""
    client = _client.get()
    return effective_n_jobs(n_jobs) if client is None else max(1, sum(client.nthreads().values()))


def mapped(function: Callable[[T], R], tasks: Iterable[T], n_jobs: int | None = 1) -> Iterator[R]:
    """Like `map`. With no cluster, `n_jobs` processes share the tasks, as in scikit-learn."""
    if _client.get() is not None:
        with _submitted(function, tasks) as futures:
            yield from map(_result, futures)
    elif effective_n_jobs(n_jobs) == 1:
        yield from map(function, tasks)
    else:
        wait(_starting)
        yield from Parallel(n_jobs)(map(delayed(function), tasks))


def start_processes(n_jobs: int | None, module: str) -> None:
    """Those of `mapped` import the module while the caller goes on."""
    count = effective_n_jobs(n_jobs)
    if _client.get() is None and count > 1 and isinstance(get_active_backend()[0], LokyBackend):
        wait(_starting)
        _starting[:] = [threads.submit(Parallel(count), [delayed(_import_for_good)(module)] * count)]


def _import_for_good(module: str) -> None:
    import_module(module)
    gc.freeze()  # or the process would take seconds to end, in which its parent waits


def as_completed(
    function: Callable[[T], R], tasks: list[T], imports_from: Path
) -> Generator[tuple[T, Callable[[], R]], None, None]:
    """Each task as the cluster ends it, with a call that returns its result or raises its error."""
    with _submitted(function, tasks, str(imports_from)) as futures:
        task_of = dict(zip(futures, tasks, strict=True))
        for future in _distributed().as_completed(futures, loop=_client.get().loop):
            yield task_of[future], partial(_result, future)
            future.release()


def _distributed() -> Any:
    try:
        import distributed
    except ImportError as error:
        raise ValueError("A scheduler needs Dask. Install jaxfs[dask].") from error
    return distributed


@contextmanager
def _connected(address: Any) -> Iterator[Any]:
    distributed, client = _distributed(), _users_clients.get(address)
    if client is not None and client.status == "running":
        yield client
        return
    try:
        # Dask would go on trying a closed port, and wait for ever on another kind of server.
        place = distributed.comm.get_address_host_port(address)
        with socket.create_connection(place, _SECONDS_TO_CONNECT) as probe:
            if distributed.comm.parse_address(address)[0] == "tcp":
                probe.recv(1)  # a scheduler speaks first
        client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except Exception as error:  # another kind of server may answer in any way
        raise ClusterError(
            f"No Dask scheduler answers at {address!r} ({error}). Give the address that `dask scheduler` "
            "prints, such as tcp://node1:8786."
        ) from error
    with closing(client):
        yield client


@contextmanager
def _submitted(function: Callable[[T], R], tasks: Iterable[T], *folders: str) -> Iterator[list[Any]]:
    """All goes as bytes, which Dask does not look into. What is unfinished at the end is cancelled."""
    from cloudpickle import dumps

    client, name = _client.get(), uuid4().hex
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        # Scattered data would be lost with its worker, whereas a task's result is made again.
        shared = client.submit(bytes, dumps((function, get_config())), key=f"function-{name}")
        futures = client.map(
            partial(_run, name, folders), list(map(dumps, tasks)), key="jaxfs", pure=False, pickled=shared
        )
    try:
        yield futures
    finally:
        for future in shared, *futures:
            future.release()


def _run(name: str, folders: tuple[str, ...], task: bytes, pickled: bytes) -> tuple[Any, list[Warning | str]]:
    """On a worker. The function is unpickled once, so it may keep what its tasks share."""
    if vars(_worker).get("name") != name:
        sys.path.extend(set(folders) - set(sys.path))
        try:
            (_worker.function, _worker.config), _worker.name = pickle.loads(pickled), name
        except Exception as error:  # importing runs the user's code
            raise ClusterError(
                f"A Dask worker cannot load its work: {error!r}. Workers need the same packages as this "
                "process, and your own modules."
            ) from error
    with config_context(**_worker.config), warnings.catch_warnings(record=True) as caught:
        result = _worker.function(pickle.loads(task))
    # One that was made from keywords could not be unpickled.
    return result, [
        each.message if getattr(each.message, "args", 0) else str(each.message) for each in caught
    ]


def _result(future: Any) -> Any:
    """The worker's warnings are raised here, where the user sees them."""
    try:
        result, messages = future.result()
    except CancelledError as error:
        raise ClusterError("The Dask cluster was lost, or the work was cancelled there.") from error
    except _distributed().KilledWorker as error:
        raise OSError("Each Dask worker that took this task died. It may need more memory.") from error
    for message in messages:
        warnings.warn(message, stacklevel=1)
    return result
