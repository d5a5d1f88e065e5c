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


def offer(host, name):
    with host.edit_config() as config:
        config["services"] = [{"name": name, "ports": [80]}]
    host.start()
    return host


def check_business_as_usual(lab, label):
    """A new relay is listed, a new name is granted, and a new client reaches it and bob at the first try."""
    volunteer = lab.add_host(f"relay-{label}", "relay")
    volunteer.start()
    for relay in lab.relays:
        relay.wait_for(state="listed", relays=len(lab.relays))
    shop = offer(lab.add_host(f"shop-{label}", "client"), f"{label}.anon")
    (service,) = services(shop)
    visitor = lab.add_client(f"visitor-{label}")
    assert visitor.status()["relays"] == len(lab.relays)
    assert abs(visitor.status()["clock_error_s"]) < 10
    fetch(visitor, shop, name=service["name"])
    fetch(visitor, lab["bob"])
    assert dig(visitor, "nobody.anon").status == "NXDOMAIN"
    for host in (shop, visitor):
        host.kill(signal.SIGTERM)
    return service


def wait_for_full_strength(lab):
    for authority in lab.authorities:
        authority.wait_for(caught_up=True)
    for relay in lab.relays:
        wait_until(
            f"every authority to accept {relay.name}",
            lambda relay=relay: all(each["accepted"] for each in relay.status()["authorities"]),
            90,
        )


@pytest.mark.concurrent(seconds=70)
def test_each_in_turn_may_die_and_come_back_with_an_empty_store(make_lab):
    lab = make_lab(**THREE)
    gone = []
    # A name's tails lie with two of the three, so each matters in another way.
    for authority in lab.authorities:
        authority.kill()
        gone.append(check_business_as_usual(lab, f"no-{authority.name}"))
        (authority.state_dir / "directory.sqlite").unlink()
        for journal in authority.state_dir.glob("directory.sqlite-*"):
            journal.unlink()
        authority.start()
        wait_for_full_strength(lab)

    # Their owners are offline, so only the authorities' copying can have kept these names.
    carol = lab.add_client("carol")
    for service in gone:
        assert dig(carol, service["name"]).records == [service["ipv4"]]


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

    carol = lab.add_host("carol", "client")
    for host in (lab["alice"], carol):
        (host.folder / "resolv.conf").write_text(f"nameserver {configs.CLIENT_RESOLVER}\n")
    lab.start_daemons()
    (true,) = services(lab["bob"])
    assert true["ipv4"] != false["ipv4"]

    carol.start()
    carol.wait_for(state="connected")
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
        wait_for_full_strength(lab)
        wait_until("alice's look-ups", lambda: dig(alice, "nobody.anon").status == "NXDOMAIN", 90, 0.5)
        # Tails are not stored, so bob has to notice that his are gone.
        lab.wait_for_service(lab.add_client("carol").name)
        check_business_as_usual(lab, "back")
        assert echoes(connection)
