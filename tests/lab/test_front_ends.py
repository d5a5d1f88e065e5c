"""One authority on two front ends and an etcd cluster, under load."""

import itertools
import shutil
import subprocess
import time

import pytest
import yaml

from lab import SERVICE, Lab, Options, configs, wait_until
from lab.etcd import Etcd
from lab.traffic import fetch

CLAIMS = 1000
RIVALS = CLAIMS // 10


def network_file(lab):
    return lab.folder / "network.yaml"


def entry_of(host):
    return {"key": configs.public_key(host), "addresses": [f"{host.address}:{configs.RELAY_PORT}"]}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A lab, and its etcd. One front end starts out at etcd's leader, and the other at a follower."""
    with Lab.up(tmp_path_factory.mktemp("lab"), Options(relays=4, daemons=False)) as lab:
        etcd = Etcd(lab.folder / "etcd", lab.relays[:3])
        first, second = lab["dir1"], lab.add_host("dir2", "directory")
        entries = [entry_of(first), entry_of(second)]
        entries[1]["front_end_of"] = entries[0]["key"]
        network = {"version": 1, "name": "lab", "authorities": entries, "puzzle_bits": 4, "list_period": 1}
        network_file(lab).write_text(yaml.safe_dump(network))

        leader = etcd.leader()
        follower = next(host for host in etcd.hosts if host.name != leader.name)
        with first.edit_config() as config:
            config["store"] = etcd.store_config(leader)
        with second.edit_config() as config:
            config["store"] = etcd.store_config(follower)
            config["authority_key"] = str(shutil.copy(first.state_dir / "identity.key", second.folder))
        for host in (first, second):
            host.start()
        for host in (first, second):
            host.wait_for(role="relay")
        for relay in lab.relays:
            relay.start()
        for host in (first, second, *lab.relays):
            host.wait_for(relays=len(lab.relays))
        yield lab, etcd


def load(lab, *words):
    return ["spindrift-lab-load", str(network_file(lab)), *words]


def test_a_client_connects_while_another_drains_the_tails(cluster, tmp_path):
    lab, _ = cluster
    alice, bob, output = lab["alice"], lab["bob"], tmp_path / "drained"
    for host in (alice, bob):
        host.start()
    alice.wait_for(state="connected")
    bob.wait_for(state="connected")
    wait_until("bob to publish", lambda: bob.status()["services"][0]["state"] == "published")

    def purchases():
        """The price of each batch of tails that the drain has taken."""
        lines = output.read_text().split("\n")[:-1]
        return [int(price) for tails, price in map(str.split, lines) if int(tails)]

    with output.open("w") as file, lab["web"].spawn(*load(lab, "drain", SERVICE), stdout=file):
        wait_until("the drain to get under way", lambda: len(purchases()) >= 60)
        before, start = len(purchases()), time.monotonic()
        fetch(alice, bob)
        seconds = time.monotonic() - start
        wait_until("the drain to go on", lambda: len(purchases()) > before)
    print(
        f"connected in {seconds:.2f} s; the drain bought {before} batches for up to {max(purchases())} bits"
    )
    assert max(purchases()) > 0
    assert seconds < 5


def test_killing_the_leader_during_claims_loses_and_duplicates_none(cluster):
    lab, etcd = cluster
    web, leader = lab["web"], etcd.leader()
    answers, times = [], []
    with web.spawn(*load(lab, "claim", str(CLAIMS)), stdout=subprocess.PIPE, text=True) as claims:
        for line in claims.stdout:
            answers.append(line.split())
            times.append(time.monotonic())
            if len(answers) == CLAIMS // 4:
                etcd.kill(leader)
        assert claims.wait() == 0
    assert etcd.leader().name != leader.name
    assert any("the etcd member" in lab[name].log.read_text() for name in ("dir1", "dir2"))

    granted = [fields for verdict, *fields in answers if verdict == "granted"]
    assert len(answers) == CLAIMS + RIVALS
    assert sorted(name for name, _, _ in granted) == sorted(f"load{each}.anon" for each in range(CLAIMS))
    assert len({address for _, _, address in granted}) == CLAIMS
    found = [line.split() for line in web.run(*load(lab, "check", str(CLAIMS))).splitlines()]
    assert sorted(found) == sorted([name, key, address, key] for name, key, address in granted)
    pause = max(later - earlier for earlier, later in itertools.pairwise(times))
    print(f"{CLAIMS} claims in {times[-1] - times[0]:.1f} s, with a longest pause of {pause:.1f} s")
