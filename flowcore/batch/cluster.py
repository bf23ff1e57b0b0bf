"""Explain rows on Dask workers. Inputs travel with the tasks, and only the client writes to the folder."""

import os
import threading
import uuid
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from itertools import chain, islice
from typing import Any, NamedTuple

from flowcore.api import load_model
from flowcore.batch.explaining import LoadedRow, explain_rows, groups
from flowcore.batch.identity import Identity, differences, identify
from flowcore.batch.job import Job, Outcome
from flowcore.errors import FlowcoreError, InputError, ModelError, described
from flowcore.models.probe import IN_MEMORY, Model

CONNECT_SECONDS = 10
WORKER_SECONDS = 60
# Enough that no worker waits, and few enough that a folder of pictures is never all in memory.
TASKS_PER_THREAD = 3

_loading = threading.Lock()


class ModelSource(NamedTuple):
    """How a worker gets the model."""

    source: str
    dtype: str | None
    run: str
    """Unique to a run, as a folder's weights may have changed since the last."""


# Two, so that two batches sharing a cluster do not evict each other's model on every row.
@lru_cache(maxsize=2)
def _load(origin: ModelSource) -> tuple[Model, Identity]:
    model = load_model(origin.source, origin.dtype)
    return model, identify(model)


def _identify(origin: ModelSource) -> Identity:
    with _loading:
        return _load(origin)[1]


def _explain(origin: ModelSource, expected: Identity, job: Job, group: list[LoadedRow]) -> list[Outcome]:
    with _loading:
        model, identity = _load(origin)
    if different := differences(identity.traits, expected.traits):
        raise ModelError(f"A worker has {different}; give every worker the same model and flowcore.")
    return explain_rows(model, job, group)


def _unload() -> None:
    _load.cache_clear()


class Cluster:
    def __init__(self, client: Any, model: str | os.PathLike[str] | Model) -> None:
        self._client, run = client, uuid.uuid4().hex
        if isinstance(model, str | os.PathLike):
            folder = os.path.expanduser(model)
            self._origin = ModelSource(
                os.path.abspath(folder) if os.path.isdir(folder) else str(model), None, run
            )
            with self._failures_explained():
                self.identity = self._submit(_identify).result()
        else:
            if (model := load_model(model)).revision == IN_MEMORY:
                raise ModelError("Workers cannot reach a model in memory; save it, and give its folder.")
            self.identity = identify(model)
            source = os.path.abspath(model.module.name_or_path) if model.revision == "local" else model.name
            self._origin = ModelSource(source, self.identity.traits["dtype"], run)

    def outcomes(
        self, job: Job, loaded_rows: Iterable[LoadedRow], most: int, count: int
    ) -> Iterator[Outcome]:
        """In the order in which they finish. Dask reruns the rows of a worker that is lost."""
        from distributed import KilledWorker, as_completed

        tasks: dict[str, list[LoadedRow]] = {}
        with self._failures_explained():
            # A small data set must still give every worker some work.
            waiting = groups(loaded_rows, max(1, min(most, count // self._room())))
            running = as_completed(loop=self._client.loop)
            while True:
                for group in islice(waiting, max(0, self._room() - len(tasks))):
                    future = self._submit(_explain, self.identity, job, group)
                    tasks[future.key] = group
                    running.add(future)
                if not tasks:
                    return
                future = next(running)
                group = tasks.pop(future.key)
                try:
                    found = future.result()
                except KilledWorker:
                    if len(group) > 1:  # One row must not take the others with it.
                        waiting = chain([[one] for one in group], waiting)
                        continue
                    problem = "Every worker that tried this row died; give them more memory and run again."
                    found = [Outcome(group[0].row.index, problem=problem)]
                yield from found

    def _room(self) -> int:
        return TASKS_PER_THREAD * max(1, sum(self._client.nthreads().values()))

    def _submit(self, work: Any, *arguments: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # A photo is meant to travel this way.
            # Bound, so that Dask does not search the arguments for tasks.
            task = partial(work, self._origin, *arguments)
            return self._client.submit(task, key=f"flowcore-{uuid.uuid4().hex}")

    @contextmanager
    def _failures_explained(self) -> Iterator[None]:
        try:
            yield
        except FlowcoreError:
            raise
        except Exception as error:
            if isinstance(error, CancelledError | OSError) or self._client.status != "running":
                raise FlowcoreError(
                    "The Dask scheduler was lost; start it and run again to resume."
                ) from error
            raise FlowcoreError(
                f"The Dask cluster failed ({described(error)}); check that it has this flowcore."
            ) from error


@contextmanager
def connect(address: str, model: str | os.PathLike[str] | Model) -> Iterator[Cluster]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler needs Dask; install it with pip install 'flowcore[dask]'.") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:  # a closed port, or a malformed address
        raise InputError(
            f"No Dask scheduler answers at {address!r}; check the address, or run `dask scheduler`."
        ) from error
    try:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise InputError(
                f"The Dask scheduler has no workers; start one with `dask worker {address}`."
            ) from None
        yield Cluster(client, model)
        with suppress(OSError):
            client.run(_unload, on_error="ignore")
    finally:
        client.close()
