"""Compares tactus with the floor and with the other generators on PATH, and prints a table."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from .processes import Unavailable, describe_machine, raise_descriptor_limit
from .rig import Rig
from .sections import SECTIONS
from .table import Row, print_heading, print_row


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m benchmark", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--rounds", type=int, default=3, help="runs of each contender (3)")
    parser.add_argument("--seconds", type=int, default=2, help="the length of most runs (2)")
    parser.add_argument("--before", type=Path, metavar="PATH",
                        help="an earlier build of tactus, as one more contender")
    arguments = parser.parse_args()
    if arguments.before and not (arguments.before.is_file()
                                 and os.access(arguments.before, os.X_OK)):
        parser.error(f"--before: {arguments.before} is not a program")
    for name in set(arguments.sections) - set(SECTIONS):
        parser.error(f"no section is named {name}: choose from {', '.join(SECTIONS)}")
    if min(arguments.rounds, arguments.seconds) < 1:
        parser.error("--rounds and --seconds must be at least 1")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        sys.exit("the benchmark needs two CPUs: one for the generator and one for the server")
    raise_descriptor_limit()

    print(f"{describe_machine()}. "
          f"One core a side; medians of {arguments.rounds} runs of {arguments.seconds} s.\n")
    print_heading("Measure", "tactus", "Beside it", "Target", "Result")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HOME"] = folder  # gcannon records every run there
        os.environ["OPENSSL_CONF"] = os.devnull  # a host's choice of groups can dwarf all else
        rig = Rig(arguments.rounds, arguments.seconds, cpus[0], cpus[-1], Path(folder),
                  arguments.before and arguments.before.resolve())
        for name in arguments.sections or SECTIONS:
            try:
                for row in SECTIONS[name](rig):
                    print_row(row)
            except Unavailable as reason:
                print_row(Row(f"The rest of `{name}`", {"tactus": reason}))


main()
