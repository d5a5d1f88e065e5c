"""What a lab is made of."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from lab.system import LabError

PROFILES = ("fast", "balanced", "strict")
MAX_RELAYS = 150
MAX_EXITS = 16


@dataclass(frozen=True)
class Options:
    relays: int = 16
    exits: int = 0
    authorities: int = 1
    profile: str = "balanced"
    delay_ms: tuple[float, float] | None = None
    # Zero, unlike None, selects the switch whose loss can be changed later.
    loss_percent: float | None = None
    relay_rate_mbit: float | None = None
    nat: tuple[str, ...] = ()
    # Clients whose configs name no network.
    unjoined: Sequence[str] = ()
    seed: int = 1
    # Without them the lab is only hosts, links and web's resolver.
    daemons: bool = True

    def __post_init__(self) -> None:
        if not 1 <= self.relays <= MAX_RELAYS:
            raise LabError(f"--relays must be from 1 to {MAX_RELAYS}")
        if not 0 <= self.exits <= MAX_EXITS:
            raise LabError(f"--exits must be from 0 to {MAX_EXITS}")
        if self.profile not in PROFILES:
            raise LabError(f"--profile must be one of {', '.join(PROFILES)}")
        if self.delay_ms and not 0 <= self.delay_ms[0] <= self.delay_ms[1] <= 10_000:
            raise LabError("--delay must be MIN-MAX in milliseconds, with MIN <= MAX <= 10000")
        if not 0 <= (self.loss_percent or 0) <= 100:
            raise LabError("--loss must be from 0 to 100")
        if self.relay_rate_mbit is not None and not 0.1 <= self.relay_rate_mbit <= 100_000:
            raise LabError("--relay-rate must be from 0.1 to 100000 Mbit/s")
        if unknown := set(self.nat) - set(self.roles):
            raise LabError(f"--nat must name a host, such as alice or bob, not {min(unknown)}")
        if unknown := set(self.unjoined) - {"alice", "bob"}:
            raise LabError(f"--unjoined must name alice or bob, not {min(unknown)}")

    @property
    def roles(self) -> dict[str, str]:
        relays = {f"relay{index + 1}": "relay" for index in range(self.relays)}
        exits = {f"exit{index + 1}": "exit" for index in range(self.exits)}
        further = {f"dir{index + 1}": "directory" for index in range(1, self.authorities)}
        first = {"dir1": "directory", "web": "web", "alice": "client", "bob": "client"}
        return first | relays | exits | further

    @property
    def impaired(self) -> bool:
        return self.delay_ms is not None or self.loss_percent is not None

    def delay_between(self, one: str, other: str) -> float:
        """One way, in milliseconds. Labs with the same seed have the same delays."""
        draw = random.Random(f"{self.seed} {min(one, other)} {max(one, other)}")
        return draw.uniform(*self.delay_ms) if self.delay_ms else 0
