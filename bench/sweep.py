#!/usr/bin/env python3
"""Time every public operation on operands drawn from a seed, and print the worst ratios first.

usage: sweep.py --json FILE [--seed N] [ndkeel] [cupy] [torch] [--only OPERATION ...]
       sweep.py --json FILE --small --device cpu ndkeel numpy

The libraries named are timed, and the report covers all that FILE holds. A peer's
times are kept there and not taken again, unless they failed. Exits 1 if ndkeel fails
a row, or gives a result that no peer does.

Each library runs in worker processes, so a crash or a hang costs one row. Those that
compile kernels first fill their caches on disk, from many workers at once. A time is
the median wall clock of a synchronised call after a warm-up.
"""

import argparse
import json
import os
import select
import subprocess
import sys
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from calls.report import Answer, Answers, report
from calls.rows import Row, rows
from calls.table import OPERATIONS
from peers import available_cpus

COMPILING = ("ndkeel", "cupy")
START_LIMIT_S, ROW_LIMIT_S = 60, 10
# A row is run until it has had this many runs or seconds. This many elements of its result are compared.
RUNS, SECONDS, SAMPLES = 15, 0.03, 12
BENCH = Path(__file__).resolve().parent


class Worker:
    """A process that prints a line once it has started, and then one for each request."""

    def __init__(self, command: list[str]) -> None:
        self.command = command
        self.start()

    def start(self) -> None:
        pipe, environment = subprocess.PIPE, os.environ | {"PYTHONPATH": os.pathsep.join([str(BENCH), *sys.path])}
        self.process = subprocess.Popen(self.command, stdin=pipe, stdout=pipe, bufsize=0, env=environment)
        self.has_started = False

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def read(self, limit: float) -> bytes:
        assert self.process.stdout
        return self.process.stdout.readline() if select.select([self.process.stdout], [], [], limit)[0] else b""

    def ask(self, row: Row, runs: int) -> Answer:
        assert self.process.stdin
        if not self.has_started and not self.read(START_LIMIT_S):
            sys.exit(f"{' '.join(self.command)} did not start")
        self.has_started = True
        request = {"operation": row.operation, "runs": runs, "seconds": SECONDS, "samples": SAMPLES}
        with suppress(BrokenPipeError):
            self.process.stdin.write(json.dumps(request | asdict(row.operands)).encode() + b"\n")
        if line := self.read(ROW_LIMIT_S):
            return dict(json.loads(line))
        self.stop()
        self.start()
        return {"error": f"it crashed, or took more than {ROW_LIMIT_S} s"}


def warm_up(worker: Worker, queue: deque[Row]) -> None:
    with suppress(IndexError):
        while True:
            worker.ask(queue.pop(), runs=0)


def measure(library: str, worker: Worker, todo: list[Row], answers: Answers, path: Path) -> None:
    start = saved = time.monotonic()
    if library in COMPILING:
        others = [Worker(worker.command) for _ in range(min(available_cpus() * 3 // 4, len(todo) // 4, 12) - 1)]
        with ThreadPoolExecutor(len(others) + 1) as pool:
            queue = deque(todo)
            list(pool.map(lambda it: warm_up(it, queue), [worker, *others]))
            list(pool.map(Worker.stop, others))
        print(f"{library} warmed up in {time.monotonic() - start:.0f} s", file=sys.stderr)
    for row in todo:
        answer = answers.setdefault(library, {})[str(row)] = worker.ask(row, RUNS)
        if "error" in answer:
            print(library, row, answer["error"], file=sys.stderr)
        # Often, so that a run that is cut short keeps what it has.
        if time.monotonic() > saved + 1 or row is todo[-1]:
            path.with_suffix(".part").write_text(json.dumps(answers))
            path.with_suffix(".part").replace(path)
            saved = time.monotonic()
    print(f"{library} ran {len(todo)} rows in {time.monotonic() - start:.0f} s", file=sys.stderr)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("libraries", nargs="*", help="some of ndkeel, cupy, torch and numpy")
    parser.add_argument("--json", type=Path, required=True, metavar="FILE")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=OPERATIONS, metavar="OPERATION")
    parser.add_argument("--small", action="store_true", help="shorten every axis, to try the rows on a CPU")
    parser.add_argument("--show", type=int, default=100, metavar="N", help="print the N worst rows")
    parser.add_argument("--device", default="cuda", help="for ndkeel")
    parser.add_argument("--binary", default=str(BENCH.parent / "target/release/ndkeel-bench"))
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    plan = [row for row in rows(args.seed) if row.operation in (args.only or OPERATIONS)]
    plan = [replace(row, operands=row.operands.shrunk()) for row in plan] if args.small else plan
    answers: Answers = json.loads(args.json.read_text()) if args.json.exists() else {}

    def is_open(library: str, row: Row) -> bool:
        op, is_timed = OPERATIONS[row.operation], "ms" in answers.get(library, {}).get(str(row), {})
        return library == "ndkeel" or (not is_timed and (op.torch if library == "torch" else op.numpy) is not None)

    # They all start at once, since importing a peer takes seconds.
    ours = [args.binary, "sweep", "--device", args.device]
    workers = {
        it: Worker(ours if it == "ndkeel" else [sys.executable, "-m", "calls.peer", it]) for it in args.libraries
    }
    for library, worker in workers.items():
        measure(library, worker, [row for row in plan if is_open(library, row)], answers, args.json)
        worker.stop()
    sys.exit(not report(plan, answers, args.show))


if __name__ == "__main__":
    main()
