"""`peermeans agent`: offer this host to supervisors."""

import socket
import threading
from urllib.parse import urlsplit

import click

from peermeans.kmeans.errors import InputError
from peermeans.launch import jobs
from peermeans.launch.failures import say
from peermeans.launch.recovery.agent import Agent


@click.command("agent", short_help="Offer this host to `fit --ranks`.")
@click.option(
    "--address", metavar="IP", help="Where the other hosts reach this one.  [default: the one that leads to ZooKeeper]"
)
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", default=0, help="To listen on.  [default: any]")
@jobs.cluster_options
def command(address: str | None, port: int, cluster: jobs.Cluster) -> None:
    """List this host in ZooKeeper, and start ranks of `peermeans fit --ranks N` on it until stopped.

    It needs --zookeeper, and PEERMEANS_SECRET_FILE must name a file with the cluster's secret. It obeys only
    requests that prove that secret, and it runs nothing but peermeans.
    """
    if not cluster.zookeeper:
        raise InputError("an agent lists itself in ZooKeeper; give --zookeeper HOSTS or set PEERMEANS_ZOOKEEPER")
    if (secret := jobs.secret()) is None:
        raise InputError(
            f"an agent needs the cluster's secret; set {jobs.SECRET_VARIABLE} to a file that holds it, "
            "made with: (umask 077; openssl rand -hex 32 > secret)"
        )
    with cluster.store() as store:
        address = address or _address_towards(cluster.zookeeper)
        try:
            if socket.gethostbyname(address) == "0.0.0.0":
                raise InputError("--address must be the one address at which the other hosts reach this one")
            agent = Agent(address, port, secret)
        except OSError as error:
            raise InputError(f"cannot listen on {address}:{port}: {error.strerror}") from error
        with agent:
            agent.list_in(store)
            ended = threading.Event()
            threading.Thread(target=agent.stay_listed, args=(store, ended, cluster.timeout / 3), daemon=True).start()
            say(f"the agent is listed, and listens on {agent.listing.address}:{agent.listing.port}")
            try:
                agent.serve_forever()
            finally:
                ended.set()


def _address_towards(hosts: str) -> str:
    for server in hosts.partition("/")[0].split(","):
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            try:
                probe.connect((urlsplit(f"//{server.strip()}").hostname, 1))  # picks a route, and sends nothing
            except OSError:
                continue
            return str(probe.getsockname()[0])
    raise InputError(f"no IPv4 route leads to {hosts}; give this host's address with --address")
