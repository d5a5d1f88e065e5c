"""The command line behind `./dev lab`. The script itself handles `exec`."""

import argparse
from pathlib import Path

from lab import SERVICE, Lab, Options
from lab.options import PROFILES
from lab.system import command_line


def delay_range(text: str) -> tuple[float, float]:
    least, dash, most = text.partition("-")
    try:
        return float(least), float(most if dash else least)
    except ValueError:
        raise argparse.ArgumentTypeError("give milliseconds as MIN-MAX, such as 5-40") from None


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev lab", epilog="Also: ./dev lab exec DIR HOST COMMAND...")
    commands = parser.add_subparsers(dest="command", required=True)
    up = commands.add_parser(
        "up", help="start a lab, and return when alice can reach bob and lists the exits"
    )
    down = commands.add_parser("down", help="remove the lab's processes and namespaces")
    kill = commands.add_parser("kill", help="SIGKILL a host's daemon")
    start = commands.add_parser("start", help="start a host's daemon from its config")
    for command in (up, down, kill, start):
        command.add_argument("folder", metavar="DIR", type=Path)
    for command in (kill, start):
        command.add_argument("host", metavar="HOST")
    up.add_argument("--relays", metavar="N", type=int, default=Options.relays)
    up.add_argument("--exits", metavar="N", type=int, default=1)
    up.add_argument("--profile", choices=PROFILES, default=Options.profile)
    up.add_argument(
        "--delay", metavar="MIN-MAX", type=delay_range, help="one-way milliseconds between two hosts"
    )
    up.add_argument("--loss", metavar="PERCENT", type=float, help="for each packet on each link")
    up.add_argument("--relay-rate", metavar="MBIT", type=float, help="what each relay's link can send")
    up.add_argument("--nat", metavar="HOST", action="append", default=[], help="put the host behind a NAT")
    up.add_argument(
        "--unjoined", metavar="HOST", action="append", default=[], help="leave the client in no network"
    )
    up.add_argument("--seed", type=int, default=Options.seed, help="for the delays and the losses")
    up.add_argument("--no-daemons", action="store_true", help="make only the hosts and their links")
    return parser.parse_args()


def bring_up(arguments: argparse.Namespace) -> None:
    options = Options(
        relays=arguments.relays,
        exits=arguments.exits,
        profile=arguments.profile,
        delay_ms=arguments.delay,
        loss_percent=arguments.loss,
        relay_rate_mbit=arguments.relay_rate,
        nat=tuple(arguments.nat),
        unjoined=tuple(arguments.unjoined),
        seed=arguments.seed,
        daemons=not arguments.no_daemons,
    )
    Lab.up(arguments.folder, options)
    if options.daemons and options.unjoined:
        join = f"{options.unjoined[0]} spindrift join {arguments.folder / 'invitation'}"
        print(f"The lab is up. Try: ./dev lab exec {arguments.folder} {join}")
        return
    target = SERVICE if options.daemons else "web.example"
    print(f"The lab is up. Try: ./dev lab exec {arguments.folder} alice ping {target}")


def main() -> None:
    arguments = parse_arguments()
    lab = Lab(arguments.folder)
    if arguments.command == "up":
        bring_up(arguments)
    elif arguments.command == "down":
        lab.down()
    elif arguments.command == "kill":
        lab[arguments.host].kill()
    else:
        lab[arguments.host].start()
        if lab[arguments.host].role != "web":
            # Any status will do: a daemon that refuses its config should fail this command.
            lab[arguments.host].wait_for(timeout=20)


if __name__ == "__main__":
    with command_line():
        main()
