"""An existing Dask cluster, as an executor for the log reader."""

from collections.abc import Generator
from concurrent.futures import Executor
from contextlib import contextmanager

import click

_CONNECT_SECONDS = 10


@contextmanager
def cluster_executor(address: str) -> Generator[Executor]:
    try:
        from distributed import Client
        from distributed.comm.addressing import resolve_address
    except ImportError:
        raise click.ClickException("--cluster needs Dask: install visitmon with its `cluster` extra") from None
    resolve_address(address)  # a client that is given a malformed one hangs as it closes
    with Client(address, timeout=_CONNECT_SECONDS, set_as_default=False) as client:  # type: ignore[no-untyped-call]
        # Not pure: a file may have grown since an earlier run left a result under the same key.
        yield client.get_executor(pure=False)
