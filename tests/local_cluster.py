"""A scheduler and two workers on 127.0.0.1, with no dashboard. It prints its address, and ends when its input does."""

import sys

HOST = "127.0.0.1"


def only_loopback(event, arguments):
    """Dask finds the machine's address by connecting outwards, wherever a host is left unsaid."""
    if event in ("socket.connect", "socket.bind") and isinstance(arguments[1], tuple) and arguments[1][0] != HOST:
        raise RuntimeError(f"{event} to {arguments[1]}")


sys.addaudithook(only_loopback)  # in the workers too, which import this file

if __name__ == "__main__":
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host=HOST,
        scheduler_port=0,
        dashboard_address=f"{HOST}:0",
        scheduler_kwargs={"dashboard": False},
    ) as cluster:
        print(cluster.scheduler_address, flush=True)
        sys.stdin.read()
