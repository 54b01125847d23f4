"""Compares the answers of a sweep: the worst ratios first, then cliffs, then the means."""

import statistics
from typing import Any, TypeAlias

from calls.rows import Row, neighbours
from calls.table import OPERATIONS

Answer: TypeAlias = dict[str, Any]  # "ms", "size" and "sample", or "error"
Answers: TypeAlias = dict[str, dict[str, Answer]]  # by library and row

# This tells different calls apart. Accuracy is for the conformance suite to judge.
TOLERANCE = 0.03
CLIFF = 1.5


def agree(row: Row, ours: Answer, theirs: Answer) -> bool:
    if ours["size"] != theirs["size"] or not OPERATIONS[row.operation].has_one_answer:
        return bool(ours["size"] == theirs["size"])
    slack = TOLERANCE * max((x for x in theirs["sample"] if x), default=0) + 1e-30
    pairs = zip(ours["sample"], theirs["sample"], strict=True)
    return all(x == y if None in (x, y) else abs(x - y) <= slack for x, y in pairs)


def summary(title: str, ratios: list[float]) -> str:
    shares = ", ".join(f"{sum(r < bar for r in ratios) / len(ratios):.1%} under {bar}" for bar in (0.9, 0.6))
    return f"{title}: {len(ratios)} rows, geometric mean {statistics.geometric_mean(ratios):.2f}, {shares}"


def report(rows: list[Row], answers: Answers, shown: int) -> bool:
    """Prints it, and tells whether ndkeel answered every row that it was asked as some peer did."""
    ours = answers.get("ndkeel", {})
    compared, faults, alone = [], [], 0
    for row in rows:
        own = ours.get(str(row), {})
        theirs = {name: it[str(row)] for name, it in answers.items() if it is not ours and "ms" in it.get(str(row), {})}
        if "error" in own:
            faults.append(f"FAILED {row}: {own['error']}")
        elif not own or not theirs:
            alone += 1
        elif right := [(it["ms"], name) for name, it in theirs.items() if agree(row, own, it)]:
            compared.append((min(right)[0] / own["ms"], own["ms"], *min(right), row))
        else:
            faults.append(f"DIFFERS {row}: {own} against {theirs}")
    compared.sort(key=lambda it: it[0])
    print(f"{'ratio':>6}{'ndkeel ms':>11}{'peer ms':>10} peer  row")
    for ratio, own_ms, peer_ms, peer, row in compared[:shown]:
        promise = OPERATIONS[row.operation].promise
        print(f"{ratio:6.2f}{own_ms:11.3f}{peer_ms:10.3f} {peer:6}{row}" + f"  [promise: {promise}]" * bool(promise))
    for low, high in neighbours():
        before, after = (ours.get(str(row), {}).get("ms") for row in (low, high))
        if before and after and max(after / before, before / after) > CLIFF:
            print(f"cliff: {before:.3f} ms for {low}, and {after:.3f} ms for {high}")
    groups: dict[str, list[float]] = {}
    for ratio, *_, row in compared:
        groups.setdefault("promises" if OPERATIONS[row.operation].promise else row.group, []).append(ratio)
    print(*faults, *(summary(*it) for it in sorted(groups.items())), f"{alone} rows lack a side", sep="\n")
    return not faults
