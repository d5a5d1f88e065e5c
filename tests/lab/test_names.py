"""DNS, and who may hold a name."""

import shutil
import signal

import pytest

from lab import SERVICE, wait_until
from lab.reports import services, warns
from lab.traffic import Answer, dig, fetch

TRANSPORTS = pytest.mark.parametrize("transport", ["+notcp", "+tcp"])


@TRANSPORTS
@pytest.mark.parametrize(("kind", "field"), [("A", "ipv4"), ("AAAA", "ipv6")])
def test_every_form_of_a_name_gives_the_services_address(shared_lab, transport, kind, field):
    (service,) = services(shared_lab["bob"])
    for name in (SERVICE, "wWw.FreeSpeech.AnOn", service["key_name"], service["key_name"].upper()):
        answer = dig(shared_lab["alice"], name, kind, transport)
        assert answer == Answer("NOERROR", f"{name}.", [service[field]])


def test_a_page_is_fetched_by_key(shared_lab):
    (service,) = services(shared_lab["bob"])
    fetch(shared_lab.add_client("carol"), shared_lab["bob"], name=service["key_name"])


@TRANSPORTS
@pytest.mark.parametrize("name", ["unknown.anon", f"sub.{SERVICE}", "a" * 52 + ".anon"])
def test_an_unknown_name_does_not_exist(shared_lab, transport, name):
    assert dig(shared_lab["alice"], name, "A", transport) == Answer("NXDOMAIN", f"{name}.", [])


@TRANSPORTS
@pytest.mark.parametrize("kind", ["MX", "TXT", "HTTPS"])
def test_other_kinds_of_record_are_empty(shared_lab, transport, kind):
    assert dig(shared_lab["alice"], SERVICE, kind, transport) == Answer("NOERROR", f"{SERVICE}.", [])


@TRANSPORTS
def test_ordinary_names_go_upstream(shared_lab, transport):
    alice, web = shared_lab["alice"], shared_lab["web"]
    assert dig(alice, "web.example", "A", transport).records == [web.address]
    assert dig(alice, "web.example", "AAAA", transport).records == [web.address6]
    assert dig(alice, "missing.example", "A", transport).status == "NXDOMAIN"
    wait_until("web to log it", lambda: f"missing.example from {alice.address}" in web.log.read_text())


def test_a_second_key_cannot_take_a_name(shared_lab):
    (owner,) = services(shared_lab["bob"])
    rival = shared_lab.add_client("rival", start=False)
    with rival.edit_config() as config:
        config["services"] = [{"name": SERVICE.upper(), "ports": [80]}]
    rival.start()
    (claim,) = services(rival, "refused")
    assert "another key" in claim["detail"]
    assert claim["detail"] in rival.run("spindrift", "status")
    assert claim["key_name"] != owner["key_name"]
    fetch(shared_lab.add_client("newcomer"), shared_lab["bob"])


@pytest.mark.concurrent(seconds=30)
def test_a_pinned_name_whose_key_changes_fails_closed(make_lab):
    lab = make_lab()
    alice, bob, directory = lab["alice"], lab["bob"], lab["dir1"]
    (old,) = services(bob)
    for host in (alice, bob, directory):
        host.kill(signal.SIGTERM)
    for file in directory.state_dir.glob("directory.sqlite*"):
        file.unlink()
    shutil.rmtree(bob.state_dir)
    directory.start()
    directory.wait_for(relays=len(lab.relays))
    bob.start()
    (new,) = services(bob)
    assert new["key_name"] != old["key_name"]

    # A client with no pin does reach the name's new holder.
    lab.add_client("carol")
    lab.wait_for_service("carol")

    alice.start()
    alice.wait_for(state="connected")
    assert dig(alice, SERVICE) == Answer("SERVFAIL", f"{SERVICE}.", [])
    assert warns(alice, SERVICE, "another key")
    fetch(alice, bob, name=new["key_name"])
    assert dig(alice, SERVICE).status == "SERVFAIL"

    assert warns(alice, f"spindrift forget {SERVICE}")
    alice.run("spindrift", "forget", SERVICE)
    assert not warns(alice, "another key")
    fetch(alice, bob)
