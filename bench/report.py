"""Turns measured times into tables and a chart."""

from __future__ import annotations

import statistics
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

# For each library, the nanoseconds of each round. In the family "memory" they are bytes.
# "weft, fast" and the like are weft's variants.
Row = dict[str, list[float]]
Times = dict[str, Row]


def ratio(theirs: list[float], ours: list[float]) -> float:
    """Round by round, because a shared machine's speed changes from one second to the next."""
    return statistics.median(a / b for a, b in zip(theirs, ours, strict=True))


def duration(nanoseconds: float) -> str:
    units = [(1e9, "s"), (1e6, "ms"), (1e3, "µs"), (1, "ns")]
    scale, unit = next((s, u) for s, u in units if nanoseconds >= s)
    return f"{nanoseconds / scale:.3g} {unit}"


def megabytes(size: float) -> str:
    return f"{size / 1e6:.0f} MB"


def is_weft(library: str) -> bool:
    return library.startswith("weft")


def against_best_peer(row: Row, ours: str) -> float:
    return min(ratio(theirs, row[ours]) for peer, theirs in row.items() if not is_weft(peer))


def family_table(family: str, times: Times) -> list[str]:
    """Each ratio is another's time over weft's."""
    libraries = list(dict.fromkeys(library for row in times.values() for library in row))
    peers = [name for name in libraries if not is_weft(name)]
    # More threads are measured against one, and another precision against the peers.
    summaries = {
        "best peer" + name.removeprefix("weft") if "threads" not in name else name[6:]: [
            ratio(row["weft"], row[name]) if "threads" in name else against_best_peer(row, name)
            for row in times.values()
        ]
        for name in filter(is_weft, libraries)
    }
    amount = megabytes if family == "memory" else duration
    rows = [[f"`{family}`", "weft", *peers, *summaries]]
    rows.append(["---"] + ["--:"] * (len(rows[0]) - 1))
    for index, (case, row) in enumerate(times.items()):
        rows.append(
            [case.removeprefix(f"{family}/"), amount(statistics.median(row["weft"]))]
            + [f"{ratio(row[peer], row['weft']):.2f}" if peer in row else "" for peer in peers]
            + [f"**{ratios[index]:.2f}**" for ratios in summaries.values()]
        )
    for name, summarise in (("geometric mean", statistics.geometric_mean), ("worst", min)):
        figures = [f"**{summarise(ratios):.2f}**" for ratios in summaries.values()]
        each = [
            f"{summarise([ratio(row[peer], row['weft']) for row in times.values()]):.2f}"
            if all(peer in row for row in times.values())
            else ""
            for peer in peers
        ]
        rows.append([name, "", *each, *figures])
    return [f"| {' | '.join(cells)} |" for cells in rows]


def tables(times: Times) -> list[str]:
    lines = []
    for family in dict.fromkeys(case.split("/")[0] for case in times):
        members = {case: row for case, row in times.items() if case.startswith(f"{family}/")}
        lines += ["", *family_table(family, members)]
    return lines


def write_chart(times: Times, title: str, path: Path, peer: str = "the best peer") -> None:
    """A bar for each case, from 1 to weft's speed over the best peer's."""
    ratios = [against_best_peer(row, "weft") for row in times.values()]
    figure = Figure(figsize=(8, 1.1 + 0.24 * len(times)), layout="constrained")
    axes = figure.subplots()
    colours = ["#2a7ab0" if value >= 1 else "#d1702b" for value in ratios]
    bars = axes.barh(list(times), [value - 1 for value in ratios], left=1, color=colours)
    axes.bar_label(bars, [f"{value:.2f}" for value in ratios], padding=3, fontsize=9)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlim(min(*ratios, 1) / 1.3, max(*ratios, 2) * 1.3)
    axes.set_ylim(len(times) - 0.4, -0.6)
    axes.set_xlabel(f"weft's speed over {peer}'s")
    axes.tick_params(axis="y", length=0, labelsize=9)
    axes.spines[["top", "right", "left"]].set_visible(False)
    figure.suptitle(title, fontsize=11)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "weft"}):
        figure.savefig(path, metadata={"Date": None})
