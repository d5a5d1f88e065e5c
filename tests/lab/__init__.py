"""A private network of real daemons, each in a network namespace with no route out.

dir1   relay1..N   exit1..N   web   bob   alice ── [NAT router]
  └────────┴──────────┴────────┴─────┴──────┴── switch: a bridge, or spindrift-lab-wire for delay and loss

with Lab.up(folder, Options(relays=8)) as lab:
    lab["alice"].run("ping", "-c1", SERVICE)
"""

from lab.capture import Capture, Packet
from lab.configs import SERVICE
from lab.host import Host
from lab.lab import Lab
from lab.options import Options
from lab.system import LabError, wait_until

__all__ = ["SERVICE", "Capture", "Host", "Lab", "LabError", "Options", "Packet", "wait_until"]
