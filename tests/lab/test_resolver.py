"""Hooking the system's resolver, against the real programs that manage it."""

import itertools
import signal
import time

import pytest

from lab import SERVICE, wait_until
from lab.machine import Machine
from lab.reports import warns

PRINTER = "192.0.2.9"
CANARY = "use-application-dns.net"


class Desk(Machine):
    """A client on a LAN whose resolver is web, which alone knows printer.lan."""

    def __init__(self, lab, *layers):
        self.web = lab["web"]
        with self.web.config.open("a") as config:
            config.write(f"host-record=printer.lan,{PRINTER}\nhost-record={CANARY},{PRINTER}\n")
        self.web.restart()
        self.serial = itertools.count()
        super().__init__(lab, lab.add_client("desk", start=False), *layers)

    def start(self, hook="auto", **settings):
        with self.host.edit_config() as config:
            config["dns"] = {"hook": hook, **settings}
        self.host.start()
        self.host.wait_for(state="connected")

    def dns(self):
        return self.host.status()["dns"]

    def look_up(self, name, seconds=3):
        """The C library gives up on each try after a second, and then adds the search domain."""
        command = (
            "env",
            "RES_OPTIONS=timeout:1 attempts:1",
            "timeout",
            str(seconds),
            "getent",
            "ahostsv4",
            name,
        )
        return self.host.attempt(*command).stdout.partition(" ")[0]

    def heard(self, word):
        """Whether web was asked for such a name by this host itself."""
        senders = (f"from {self.host.address}", f"from {self.host.address6}")
        return any(word in line and line.endswith(senders) for line in self.web.log.read_text().splitlines())

    def leaks(self, form="{}.anon"):
        label = f"secret{next(self.serial)}x"
        self.look_up(form.format(label))
        return self.heard(label)

    def expect_hooked(self, method, upstream):
        expected = {"method": method, "upstream": [upstream], "detail": ""}
        wait_until(f"dns to be {expected}", lambda: expected.items() <= self.dns().items(), 30, 0.2)
        wait_until("the service's name", lambda: self.look_up(SERVICE), 60, 0.2)
        wait_until("the LAN's name", lambda: self.look_up("printer") == PRINTER, 30, 0.2)
        assert not self.leaks()
        assert not self.leaks("{}.anon.lan.")
        assert not self.look_up(CANARY)

    def expect_leaks_without_the_hook(self):
        before = self.resolv_conf()
        self.start("off")
        wait_until("the LAN's name", lambda: self.look_up("printer") == PRINTER, 30, 0.2)
        assert self.leaks()
        assert self.leaks("{}.anon.lan.")
        assert self.look_up(CANARY) == PRINTER
        assert self.dns()["method"] == "none"
        assert self.resolv_conf() == before
        self.host.kill(signal.SIGTERM)

    def expect_rest(self, file):
        """A pause longer than that between two checks passes without a write to the file."""

        def rests():
            written = self.shell(f"stat -c %z {file}")
            time.sleep(3)
            return self.shell(f"stat -c %z {file}") == written

        wait_until(f"{file} to be left alone", rests, 20)

    def expect_no_leak_while_dead_or_starting(self):
        self.host.kill()
        assert not self.leaks()
        self.host.start()
        assert not self.leaks()
        self.host.wait_for(state="connected")

    def expect_every_end_to_restore(self, original):
        self.host.run("spindrift", "down")
        assert self.resolv_conf() == original
        self.host.run("spindrift", "up", timeout=120)
        assert not self.leaks()
        self.host.kill(signal.SIGTERM)
        assert self.resolv_conf() == original
        self.start()
        self.host.kill()
        for _ in range(2):
            self.host.run("spindrift", "cleanup")
            assert self.resolv_conf() == original
        assert self.leaks()


@pytest.mark.concurrent(seconds=30)
def test_systemd_resolved(make_lab):
    desk = Desk(make_lab(relays=4, exits=1), "resolved")
    host, web = desk.host, desk.web
    desk.start_bus()
    desk.start_resolved()
    desk.shell("ln -s ../run/systemd/resolve/stub-resolv.conf /etc/resolv.conf")
    desk.shell(f"resolvectl dns eth0 {web.address}; resolvectl domain eth0 lan; resolvectl llmnr eth0 no")
    original, settings = desk.resolv_conf(), desk.shell("resolvectl dns; resolvectl domain")
    desk.expect_leaks_without_the_hook()

    desk.start()
    desk.expect_hooked("resolved", f"{web.address}:53")
    assert desk.resolv_conf() == original
    for address in (host.resolve(SERVICE), "192.0.2.77"):
        host.attempt("getent", "hosts", address)
        assert desk.heard(".".join(reversed(address.split(".")))) == address.startswith("192.")

    # It restarts with no memory of our link, and then the network changes.
    desk.kill_resolved()
    desk.shell("rm /run/systemd/resolve/netif/$(cat /sys/class/net/spindrift-dns/ifindex)")
    desk.start_resolved()
    desk.shell(f"resolvectl dns eth0 {web.address6}")
    desk.expect_hooked("resolved", f"[{web.address6}]:53")
    desk.expect_rest(host.folder / "machine.log")  # It logs each change, and each flush.

    desk.expect_no_leak_while_dead_or_starting()
    host.kill()
    desk.kill_resolved()
    desk.start_resolved()
    assert not desk.leaks()
    assert desk.look_up("printer") == PRINTER

    # From here on, the C library asks it directly.
    desk.shell("echo 'hosts: files resolve [!UNAVAIL=return] dns' > /etc/nsswitch.conf")
    desk.start()
    desk.expect_hooked("resolved", f"[{web.address6}]:53")
    desk.shell("resolvectl domain eth0 lan '~.'")
    assert desk.leaks("{}.example")
    host.run("spindrift", "set", "lan", "true")
    host.run("spindrift", "exit", "set", "auto", timeout=120)
    wait_until("the fence", lambda: "spindrift-dns" in host.namespace.run("nft", "list", "tables"))
    wait_until("a name through the exit", lambda: desk.look_up("web.example") == web.address, 60, 0.2)
    assert not desk.leaks("{}.example")
    assert not desk.look_up("hidden.lan")
    assert "hidden.lan" not in web.log.read_text()
    host.run("spindrift", "exit", "set", "off")
    desk.expect_hooked("resolved", f"[{web.address6}]:53")

    host.run("spindrift", "exit", "set", "auto", timeout=120)
    wait_until("the fence", lambda: "spindrift-dns" in host.namespace.run("nft", "list", "tables"))
    host.kill()
    host.run("spindrift", "cleanup")
    assert not host.namespace.run("nft", "list", "tables")
    desk.start()
    host.run("spindrift", "exit", "set", "off")

    desk.shell(f"resolvectl dns eth0 {web.address}; resolvectl domain eth0 lan")
    desk.expect_every_end_to_restore(original)
    assert desk.shell("resolvectl dns; resolvectl domain") == settings

    desk.start(listen="127.0.83.1:5300")
    desk.expect_hooked("resolved", f"{web.address}:53")
    host.kill(signal.SIGTERM)

    # At boot the daemon may come first, and find a link that leads nowhere.
    desk.kill_resolved()
    desk.shell("rm /run/systemd/resolve/*.conf")
    desk.start()
    assert desk.dns()["method"] == "file"
    desk.start_resolved()
    desk.expect_hooked("resolved", f"{web.address}:53")
    assert desk.resolv_conf() == original


@pytest.mark.concurrent(seconds=20)
@pytest.mark.parametrize("program", ["resolvconf", "openresolv"])
def test_resolvconf(make_lab, program):
    desk = Desk(make_lab(relays=4), program)
    web = desk.web

    def lease(address, record="eth0.dhcp"):
        desk.shell(f"printf 'search lan\\nnameserver {address}\\n' | resolvconf -a {record}")

    if program == "resolvconf":
        desk.shell("ln -s ../run/resolvconf/resolv.conf /etc/resolv.conf; resolvconf --enable-updates")
    lease(web.address6)
    original = desk.resolv_conf()
    lease(web.address)
    desk.expect_leaks_without_the_hook()

    desk.start()
    desk.expect_hooked("resolvconf", f"{web.address}:53")
    lease(web.address6)
    desk.expect_hooked("resolvconf", f"[{web.address6}]:53")
    desk.expect_rest("/run/resolvconf")
    desk.expect_no_leak_while_dead_or_starting()

    # Power is lost, and /run with it.
    desk.host.kill()
    desk.shell("rm /run/resolvconf/interface*/*")
    desk.start()
    lease(web.address6)
    desk.expect_hooked("resolvconf", f"[{web.address6}]:53")
    desk.expect_every_end_to_restore(original)

    # Set up like this, neither leaves the other servers out.
    desk.shell("echo TRUNCATE_NAMESERVER_LIST_AFTER_LOOPBACK_ADDRESS=no > /etc/default/resolvconf")
    desk.shell("[ ! -e /etc/resolvconf.conf ] || echo resolv_conf_local_only=NO >> /etc/resolvconf.conf")
    desk.start()
    desk.expect_hooked("file", f"[{web.address6}]:53")
    desk.host.kill(signal.SIGTERM)
    assert desk.resolv_conf() == original


@pytest.mark.concurrent(seconds=20)
def test_a_plain_file(make_lab):
    desk = Desk(make_lab(relays=4))
    web = desk.web

    def lease(address, file="/etc/resolv.conf"):
        return f"printf 'search lan\\nnameserver {address}\\n' > {file}"

    desk.shell(f"{lease(web.address6)}; chmod 664 /etc/resolv.conf; chown 12:34 /etc/resolv.conf")
    original = desk.resolv_conf()
    desk.shell(lease(web.address))
    desk.expect_leaks_without_the_hook()

    desk.shell("chattr +i /etc/resolv.conf")
    desk.start()
    assert warns(desk.host, "chattr -i /etc/resolv.conf")
    desk.shell("chattr -i /etc/resolv.conf")
    desk.expect_hooked("file", f"{web.address}:53")

    desk.shell(
        f"{lease(web.address6, '/etc/new')}; cd /etc; chmod 664 new; chown 12:34 new; mv new resolv.conf"
    )
    desk.expect_hooked("file", f"[{web.address6}]:53")
    desk.expect_rest("/etc/resolv.conf")
    desk.expect_no_leak_while_dead_or_starting()
    desk.expect_hooked("file", f"[{web.address6}]:53")
    desk.expect_every_end_to_restore(original)

    # A link to a mounted file is written in place, and nothing is put beside either.
    desk.shell(f"{lease(web.address, '/run/source')}; mkdir /run/dhcp; touch /run/dhcp/conf")
    desk.shell("mount --bind /run/source /run/dhcp/conf; ln -sf /run/dhcp/conf /etc/resolv.conf")
    original, folders = desk.resolv_conf(), desk.shell("stat -c %y /etc /run/dhcp")
    desk.start()
    desk.expect_hooked("file", f"{web.address}:53")
    desk.shell(lease(web.address6, "/run/source"))
    desk.expect_hooked("file", f"[{web.address6}]:53")
    desk.host.kill(signal.SIGTERM)
    assert desk.resolv_conf() == original.replace(web.address, web.address6)
    assert desk.shell("stat -c %y /etc /run/dhcp") == folders
