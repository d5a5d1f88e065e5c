"""What the daemons say of themselves."""

from lab.configs import SERVICE
from lab.host import Host
from lab.lab import Lab
from lab.state import Json
from lab.system import tail, wait_until


def guards(client: Host) -> set[str]:
    return {guard["relay"] for guard in client.status()["guards"]}


def branches(client: Host, purpose: str = "session") -> list[Json]:
    """The branches of the client's only tree for the lab's service."""
    (tree,) = (t for t in client.paths()["trees"] if (t["purpose"], t["peer"]) == (purpose, SERVICE))
    return list(tree["branches"])


def busiest_branch(lab: Lab) -> list[Host]:
    """The relays on alice's branch with the greatest weight, from the guard outwards."""
    branch = max(branches(lab["alice"]), key=lambda each: float(each["weight"]))
    return [lab.host_at(hop["address"]) for hop in branch["hops"]]


def services(host: Host, state: str = "published") -> list[Json]:
    """Waits until all of a host's services are in a state, and returns them."""
    host.wait_for(role="client")
    wait_until(
        f"{host.name}'s services to be {state}",
        lambda: {service["state"] for service in host.status()["services"]} == {state},
        90,
    )
    return list(host.status()["services"])


def warns(client: Host, *words: str) -> bool:
    return any(all(word in warning for word in words) for warning in client.status()["warnings"])


def wait_for_detail(host: Host, *words: str) -> None:
    host.wait_for()
    wait_until(
        f"{host.name}'s status to mention {words}",
        lambda: all(word in host.status()["detail"] for word in words),
        90,
        0.2,
    )


def wait_for_drops(host: Host, reason: str, total: int) -> None:
    wait_until(f"{host.name} to count {total} as {reason}", lambda: drops(host, reason) >= total, 20)


def drops(host: Host, reason: str) -> int:
    return int(host.status()["drops"][reason])


def settled_log(host: Host) -> str:
    """Waits for the line that ends a daemon's start, which comes a little late, and returns the log."""
    ending = "Connected." if host.role == "client" else "listed"
    wait_until(f"{host.name} to log '{ending}'", lambda: tail(host.log, 1).endswith(ending))
    return host.log.read_text()


def client_port(client: Host) -> int:
    """The UDP port from which a client's daemon talks to its guards."""
    (line,) = client.run("ss", "-Huln", "sport != 53").splitlines()
    return int(line.split()[3].rpartition(":")[2])
