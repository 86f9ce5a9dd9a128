"""Look for slow corners: `python benchmarks/corners.py [SECTION ...]` prints the tables of docs/performance.md.

Each axis is timed small and at ten times the size, on settings for which nothing was tuned.
"""

import argparse

import footprint
import throughput
import timing

SECTIONS = {
    "defaults": throughput.defaults,
    "tasks": throughput.tasks,
    "simulators": throughput.simulators,
    "interfaces": throughput.interfaces,
    "schedulers": throughput.schedulers,
    "learners": throughput.learners,
    "start": footprint.start,
    "cores": footprint.cores,
    "memory": footprint.memory,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)}; all by default")
    parser.add_argument("--cpu", action="store_true", help="on a busy machine: CPU time, the simulators' included")
    parser.add_argument("--seconds", type=float, default=0.3, help="for each figure of slots a second")
    parser.add_argument("--device", default="cpu", help="where the learners train")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no section is called {min(unknown)}")
    for name in arguments.sections or SECTIONS:
        print(f"\n<!-- {name} -->\n")
        SECTIONS[name](timing.Bench(arguments.cpu, arguments.seconds, arguments.device))
