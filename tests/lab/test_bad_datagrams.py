"""Datagrams that are malformed, forged, replayed or expired are counted, and go no further."""

import os
import time
from dataclasses import replace

import pytest

from lab import wait_until
from lab.configs import RELAY_PORT
from lab.faults import asleep, dropping, send_again
from lab.reports import branches, busiest_branch, client_port, drops, settled_log, wait_for_drops
from lab.traffic import MEGABYTE, conversation, echoes, fetch

CELL_SIZE = 1424
COPIES = 100


def record(lab, sender, relay):
    """Some of the cells that cross one link during a download."""
    with lab.capture(sender.name) as capture:
        fetch(lab["alice"], lab["bob"], MEGABYTE)
    cells = [p for p in capture.udp(RELAY_PORT) if p.outgoing and p.destination == relay.address]
    assert len(cells) >= 8
    return cells[:40]


def passed_on(relay):
    cells = relay.status()["cells"]
    return cells["forwarded"] + cells["handed_over"]


@pytest.mark.parametrize("target", ["guard", "dir1", "alice"])
@pytest.mark.parametrize(
    ("size", "reason"),
    [
        (0, "wrong_size"),
        (1, "wrong_size"),
        (CELL_SIZE - 1, "wrong_size"),
        (CELL_SIZE + 1, "wrong_size"),
        (2 * CELL_SIZE, "wrong_size"),
        (20_000, "wrong_size"),
        (CELL_SIZE, "bad_link"),
    ],
)
def test_garbage_is_counted_and_not_logged(shared_lab, target, size, reason):
    lab = shared_lab
    host = busiest_branch(lab)[0] if target == "guard" else lab[target]
    log, before = settled_log(host), drops(host, reason)
    with conversation(lab["alice"], lab["bob"]) as connection, lab["web"].udp() as stranger:
        port = client_port(host) if target == "alice" else RELAY_PORT
        for serial in range(COPIES):
            stranger.sendto(os.urandom(size), (host.address, port))
            if serial % 5 == 0:
                assert echoes(connection)
        wait_for_drops(host, reason, before + COPIES)
        assert echoes(connection)
        stranger.setblocking(False)
        with pytest.raises(BlockingIOError):
            stranger.recv(1)
    assert drops(host, reason) == before + COPIES
    assert host.log.read_text() == log


@pytest.mark.parametrize(("offset", "reason"), [(0, "bad_link"), (100, "bad_link"), (1000, "bad_mac")])
def test_a_cell_with_a_flipped_bit_dies_at_the_guard(shared_lab, offset, reason):
    alice, guard = shared_lab["alice"], busiest_branch(shared_lab)[0]
    cells = record(shared_lab, alice, guard)
    log, before = settled_log(guard), drops(guard, reason)

    def flipped(data):
        return data[:offset] + bytes([data[offset] ^ 1]) + data[offset + 1 :]

    send_again(alice, [replace(cell, payload=flipped(cell.payload)) for cell in cells])
    # A few may be keepalives, whose body means nothing.
    wait_for_drops(guard, reason, before + len(cells) - 3)
    fetch(alice, shared_lab["bob"])
    assert guard.log.read_text() == log


def output_after_sending(lab, sender, relay, cells):
    """How many datagrams the relay sends from its public port while nothing else feeds it."""

    def idle():
        before = relay.status()["cells"]
        time.sleep(0.5)
        return relay.status()["cells"] == before

    with asleep(lab["dir1"]):
        wait_until("the cells in flight to land", idle)
        total = relay.status()["cells"]["received"] + len(cells)
        with lab.capture(relay.name) as capture:
            send_again(sender, cells)
            wait_until("the cells to arrive", lambda: relay.status()["cells"]["received"] >= total)
            wait_until("the relay to finish with them", idle)
    return sum(p.outgoing and p.source_port == RELAY_PORT for p in capture.packets)


@pytest.mark.concurrent(seconds=20)
@pytest.mark.parametrize("hop", [0, 1], ids=["guard", "middle"])
def test_a_recorded_cell_goes_no_further_even_after_a_restart(make_lab, hop):
    lab = make_lab()
    alice, bob = lab["alice"], lab["bob"]
    sender, relay = [alice, *busiest_branch(lab)][hop : hop + 2]
    # Cells that the relay never saw do go on when sent again, which shows that the test can see it.
    sender.edge.ip("link set eth0 gso_max_segs 1")
    with dropping(relay, incoming=f"ip saddr {sender.address} numgen inc mod 4 == 0"):
        cells = record(lab, sender, relay)

    with asleep(alice, bob):
        assert output_after_sending(lab, sender, relay, cells) > 0

        before = drops(relay, "replayed")
        assert output_after_sending(lab, sender, relay, cells) == 0
        assert drops(relay, "replayed") == before + len(cells)

        relay.kill()
        relay.start()
        relay.wait_for(state="listed")
        before = drops(relay, "bad_link")
        assert output_after_sending(lab, sender, relay, cells) == 0
        assert drops(relay, "bad_link") >= before + len(cells)

    identity = relay.status()["relay"]

    def received_through_it():
        through = [b for b in branches(alice) if b["hops"][hop]["relay"] == identity and b["state"] == "up"]
        return sum(branch["cells_received"] for branch in through)

    def usable():
        before = received_through_it()
        fetch(alice, bob, MEGABYTE // 4)
        return 0 < before < received_through_it()

    wait_until(f"alice to use {relay.name} again", usable, 60, 0.5)
    assert passed_on(relay) > 0


@pytest.mark.concurrent(seconds=65)
def test_an_old_cell_is_counted_as_expired(make_lab):
    lab = make_lab()
    alice, guard = lab["alice"], busiest_branch(lab)[0]
    cells = record(lab, alice, guard)
    send_again(alice, cells)
    wait_for_drops(guard, "replayed", len(cells))

    def expired():
        before = drops(guard, "expired")
        send_again(alice, cells)
        time.sleep(2)
        return drops(guard, "expired") - before >= len(cells) // 2

    wait_until("the cells to expire", expired, 150)
