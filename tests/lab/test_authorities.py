"""Three authorities, of which no single one has to be alive or honest."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab import SERVICE, configs, wait_until
from lab.faults import asleep, restart_with_wrong_clock
from lab.reports import drops, services
from lab.traffic import MEGABYTE, conversation, dig, echoes, fetch

THREE = {"authorities": 3, "relays": 3}
DAY = 24 * 3600
COMMON_KEYS = {}


def offer(host, name):
    with host.edit_config() as config:
        config["services"] = [{"name": name, "ports": [80]}]
    host.start()
    return host


def newcomer(lab, name):
    host = lab.add_host(name, "client")
    host.start()
    host.wait_for(state="connected")
    return host


def check_business_as_usual(lab, label):
    """A new relay is listed, a new name is granted, and a new client reaches it and bob at the first try."""
    volunteer = lab.add_host(f"relay-{label}", "relay")
    volunteer.start()
    for relay in lab.relays:
        relay.wait_for(state="listed", relays=len(lab.relays))
    shop = offer(lab.add_host(f"shop-{label}", "client"), f"{label}.anon")
    (service,) = services(shop)
    visitor = newcomer(lab, f"visitor-{label}")
    assert visitor.status()["relays"] == len(lab.relays)
    assert abs(visitor.status()["clock_error_s"]) < 10
    fetch(visitor, shop, name=service["name"])
    fetch(visitor, lab["bob"])
    assert dig(visitor, "nobody.anon").status == "NXDOMAIN"
    for host in (shop, visitor):
        host.kill(signal.SIGTERM)
    return service


def use_common_key(authority):
    configs.public_key(authority)  # Makes a key.
    file = authority.state_dir / "identity.key"
    file.write_bytes(COMMON_KEYS.setdefault(authority.name, file.read_bytes()))


def store_files(authority):
    return list(authority.state_dir.glob("directory.sqlite*"))


@pytest.mark.concurrent(seconds=30)
@pytest.mark.parametrize("name", ["dir1", "dir2", "dir3"])
def test_any_one_may_die_and_come_back_with_an_empty_store(make_lab, name):
    lab = make_lab(**THREE, daemons=False)
    # Keys decide who is asked for a name first, second and last. With the same keys, the cases kill one each.
    for authority in lab.authorities:
        use_common_key(authority)
    lab.start_daemons()
    dead = lab[name]
    dead.kill()
    service = check_business_as_usual(lab, "meanwhile")

    for file in store_files(dead):
        file.unlink()
    dead.start()
    dead.wait_for(caught_up=True)
    # Its owner is offline, so only the other authorities can have told of it.
    assert any(service["name"].encode() in file.read_bytes() for file in store_files(dead))


@pytest.mark.concurrent(seconds=35)
def test_one_whose_clock_is_a_day_off_misleads_nobody(make_lab):
    lab = make_lab(**THREE)
    restart_with_wrong_clock(lab["dir1"], DAY)
    lab["dir1"].wait_for(role="relay")
    check_business_as_usual(lab, "tomorrow")


@pytest.mark.concurrent(seconds=35)
def test_one_that_holds_another_key_for_a_name_misleads_nobody(make_lab):
    lab = make_lab(**THREE, daemons=False)
    liar, *honest = lab.authorities
    # Alone in a network of the same name, it signs and stores the impostor's lease.
    lab.found_network(liar)
    lab.start_relays()
    impostor = offer(lab.add_host("impostor", "client"), SERVICE)
    (false,) = services(impostor)
    for host in (impostor, liar, *lab.relays):
        host.kill()

    lab.start_daemons()
    (true,) = services(lab["bob"])
    assert true["ipv4"] != false["ipv4"]

    carol = newcomer(lab, "carol")
    with ThreadPoolExecutor(1) as pool:
        with asleep(*honest):
            before = drops(carol, "bad_record")
            answer = pool.submit(dig, carol, SERVICE)
            wait_until("the lie to come first", lambda: drops(carol, "bad_record") > before)
        assert answer.result().records == [true["ipv4"]]
    fetch(carol, lab["bob"])

    impostor.start()
    (refused,) = services(impostor, "refused")
    assert refused["key_name"] == false["key_name"]


@pytest.mark.concurrent(seconds=20)
def test_two_racing_claims_give_a_name_one_owner(make_lab):
    lab = make_lab(**THREE)
    rivals = [lab.add_client(name) for name in ("first", "second")]

    def claims():
        return sorted(((each.status()["services"][0], each) for each in rivals), key=lambda c: c[0]["state"])

    def states():
        return [claim["state"] for claim, _ in claims()]

    with asleep(*lab.authorities):
        for rival in rivals:
            rival.run("spindrift", "service", "add", "prize.anon", "80")
        assert states() == ["claiming", "claiming"]
    wait_until("both claims to be decided", lambda: "claiming" not in states(), 120)
    assert states() == ["published", "refused"]

    (won, winner), (lost, loser) = claims()
    assert "another key" in lost["detail"]
    assert lost["detail"] in loser.run("spindrift", "status")
    for client in (lab["alice"], lab["bob"], loser):
        assert dig(client, "prize.anon").records == [won["ipv4"]]
    fetch(lab["alice"], winner, name="prize.anon")


@pytest.mark.concurrent(seconds=50)
def test_an_open_connection_outlives_them_all_and_the_rest_returns_with_them(make_lab):
    lab = make_lab(**THREE)
    alice, bob = lab["alice"], lab["bob"]
    with conversation(alice, bob) as connection:
        for authority in lab.authorities:
            authority.kill()
        assert dig(alice, "nobody.anon").status == "SERVFAIL"
        assert all(echoes(connection) for _ in range(20))
        fetch(alice, bob, MEGABYTE)

        for authority in lab.authorities:
            authority.start()
        wait_until("alice's look-ups", lambda: dig(alice, "nobody.anon").status == "NXDOMAIN", 90, 0.5)
        # Tails are not stored, so bob has to notice that his are gone.
        lab.wait_for_service(lab.add_client("carol").name)
        check_business_as_usual(lab, "back")
        assert echoes(connection)
