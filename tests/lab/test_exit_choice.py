"""Choosing an exit, moving to another, and new identities."""

import json
import os
import signal
import socket
from contextlib import contextmanager

import pytest

from lab.servers import serve_echo, serve_tcp
from lab.system import wait_until
from lab.traffic import conversation, echoes

# The product's own limits are lower, and are checked in virtual time.
PATIENCE = 60


def exit_of(client):
    return client.status()["exit"]


def wait_for_exit(client, **expected):
    wait_until(f"the exit to be {expected}", lambda: expected.items() <= exit_of(client).items(), PATIENCE)


@contextmanager
def telling_addresses(web):
    with serve_tcp(web, 80, lambda connection: connection.sendall(connection.getpeername()[0].encode())):
        yield


def seen_by(web, client):
    with client.connect(web.address, 80, PATIENCE) as connection:
        return connection.recv(100).decode().removeprefix("::ffff:")


def outers_of(client, purpose):
    trees = [tree for tree in client.paths()["trees"] if tree["purpose"] == purpose]
    return [
        [(branch["hops"][-1]["relay"], branch["weight"]) for branch in tree["branches"]] for tree in trees
    ]


def is_reset(connection):
    try:
        connection.recv(1)
    except ConnectionResetError:
        return True
    return False


@pytest.mark.concurrent(seconds=35)
@pytest.mark.parametrize("fault", ["killed", "forwarding off", "cut off upstream"])
def test_auto_moves_to_another_exit(make_lab, fault):
    lab = make_lab(relays=5, exits=2)
    alice, web = lab["alice"], lab["web"]
    alice.run("spindrift", "exit", "set", "auto")
    first = lab[exit_of(alice)["name"]]
    (second,) = (host for host in lab.exits if host.name != first.name)
    with telling_addresses(web), serve_echo(web, 22), alice.connect(web.address, 22, PATIENCE) as waiting:
        assert echoes(waiting)
        assert seen_by(web, alice) == first.address
        if fault == "killed":
            first.kill()
        elif fault == "forwarding off":
            first.run("sh", "-c", "echo 0 > /proc/sys/net/ipv4/ip_forward")
        else:
            chain = f"chain in {{ type filter hook input priority 0; ip saddr {first.address} drop; }}"
            web.run("nft", "-f", "-", stdin=f"table inet fault {{\n{chain}\n}}\n")
        with alice.spawn("ping", "-q", web.address):
            wait_for_exit(alice, name=second.name, state="working")
        assert seen_by(web, alice) == second.address
        if fault == "cut off upstream":
            # The exit was only in doubt, so its connections were left alone.
            web.run("nft", "delete", "table", "inet", "fault")
            assert echoes(waiting)
        else:
            assert is_reset(waiting)


@pytest.mark.concurrent(seconds=45)
def test_a_named_exit_is_waited_for_and_cannot_be_imitated(make_lab):
    lab = make_lab(relays=5, exits=2)
    alice, web, chosen, other = lab["alice"], lab["web"], lab["exit1"], lab["exit2"]
    mistyped = alice.attempt("spindrift", "exit", "set", "exit9")
    assert mistyped.returncode != 0
    assert "exit list" in mistyped.stderr
    assert alice.status()["protection"] == "anon_only"

    alice.run("spindrift", "exit", "set", "exit1")
    with other.edit_config() as config:
        config["exit"]["name"] = "exit1"
    os.kill(other.pid, signal.SIGHUP)
    chosen.kill()
    wait_for_exit(alice, state="failing")
    status = alice.status()
    assert status["protection"] == "blocked"
    assert "does not answer" in status["exit"]["detail"]

    def names():
        return [
            each["name"] for each in json.loads(alice.run("spindrift", "exit", "list", "--json"))["exits"]
        ]

    wait_until("alice to hear of the imitator", lambda: names() == ["exit1", "exit1"], PATIENCE)
    alice.restart()
    alice.wait_for(state="connected")
    chosen.start()
    wait_for_exit(alice, state="working")
    with telling_addresses(web):
        assert seen_by(web, alice) == chosen.address


@pytest.mark.concurrent(seconds=25)
def test_an_outage_here_keeps_the_exit_and_its_connections(make_lab):
    lab = make_lab(relays=5, exits=2)
    alice, web = lab["alice"], lab["web"]
    alice.run("spindrift", "exit", "set", "auto")
    name = exit_of(alice)["name"]
    with serve_echo(web, 22), alice.connect(web.address, 22, PATIENCE) as connection:
        assert echoes(connection)
        chain = 'chain in { type filter hook input priority -5; iifname "eth0" meta l4proto udp drop; }'
        alice.run("nft", "-f", "-", stdin=f"table inet fault {{\n{chain}\n}}\n")
        wait_for_exit(alice, state="failing")
        assert "no path" in exit_of(alice)["detail"]
        alice.run("nft", "delete", "table", "inet", "fault")
        wait_for_exit(alice, state="working")
        assert exit_of(alice)["name"] == name
        assert echoes(connection)


@pytest.mark.concurrent(seconds=10)
def test_a_new_identity_shares_nothing_with_the_old(make_lab):
    lab = make_lab(relays=4, exits=1)
    alice, bob, web = lab["alice"], lab["bob"], lab["web"]
    alice.run("spindrift", "exit", "set", "auto")
    guards = alice.status()["guards"]
    with (
        conversation(alice, bob) as with_service,
        serve_echo(web, 22),
        alice.connect(web.address, 22, PATIENCE) as with_web,
    ):
        assert echoes(with_web)
        before = outers_of(alice, "exit")
        alice.run("spindrift", "new-identity")
        assert is_reset(with_service)
        assert is_reset(with_web)
        assert outers_of(alice, "session") == []
        wait_for_exit(alice, state="working")
        assert outers_of(alice, "exit") != before
        with alice.connect(alice.resolve("web.example", socket.AF_INET), 22, PATIENCE) as again:
            assert echoes(again)
    assert alice.status()["guards"] == guards
