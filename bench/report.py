"""Turns measured times into tables and a chart."""

from __future__ import annotations

import statistics
from collections.abc import Callable
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

# For each library, the nanoseconds of each round. In the family "memory" they are bytes.
# "weft, fast" and the like are weft's variants.
Row = dict[str, list[float]]
Times = dict[str, Row]
# For some cases, their FLOP and bytes.
Work = dict[str, tuple[float, float]]


SUMMARIES: dict[str, Callable[[list[float]], float]] = {
    "geometric mean": statistics.geometric_mean,
    "median": statistics.median,
    "worst": min,
}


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


def family_table(family: str, times: Times, work: Work) -> list[str]:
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
    rates = ["GFLOP/s", "GB/s"] if times.keys() <= work.keys() else []
    rows = [[f"`{family}`", "weft", *rates, *peers, *summaries]]
    rows.append(["---"] + ["--:"] * (len(rows[0]) - 1))
    for index, (case, row) in enumerate(times.items()):
        ours = statistics.median(row["weft"])
        rows.append(
            [case.removeprefix(f"{family}/"), amount(ours)]
            + [f"{done / ours:.0f}" if done else "" for done in work.get(case, ())]
            + [f"{ratio(row[peer], row['weft']):.2f}" if peer in row else "" for peer in peers]
            + [f"**{ratios[index]:.2f}**" for ratios in summaries.values()]
        )
    for name, summarise in SUMMARIES.items():
        figures = [f"**{summarise(ratios):.2f}**" for ratios in summaries.values()]
        each = [
            f"{summarise([ratio(row[peer], row['weft']) for row in times.values()]):.2f}"
            if all(peer in row for row in times.values())
            else ""
            for peer in peers
        ]
        rows.append([name, "", *[""] * len(rates), *each, *figures])
    return [f"| {' | '.join(cells)} |" for cells in rows]


def by_family(times: Times) -> dict[str, Times]:
    families: dict[str, Times] = {}
    for case, row in times.items():
        families.setdefault(case.split("/")[0], {})[case] = row
    return families


def tables(times: Times, work: Work) -> list[str]:
    lines = []
    for family, members in by_family(times).items():
        lines += ["", *family_table(family, members, work)]
    return lines


def finish_chart(figure: Figure, ratios: list[float], title: str, peer: str, path: Path) -> None:
    (axes,) = figure.axes
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlim(min(*ratios, 1) / 1.3, max(*ratios, 2) * 1.3)
    axes.set_xlabel(f"weft's speed over {peer}'s")
    axes.tick_params(axis="y", length=0, labelsize=9)
    axes.spines[["top", "right", "left"]].set_visible(False)
    figure.suptitle(title, fontsize=11)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "weft"}):
        figure.savefig(path, metadata={"Date": None})


def colours(ratios: list[float]) -> list[str]:
    return ["#2a7ab0" if value >= 1 else "#d1702b" for value in ratios]


def write_chart(times: Times, title: str, path: Path, peer: str = "the best peer") -> None:
    """A bar for each case, from 1 to weft's speed over the best peer's."""
    ratios = [against_best_peer(row, "weft") for row in times.values()]
    figure = Figure(figsize=(8, 1.1 + 0.24 * len(times)), layout="constrained")
    axes = figure.subplots()
    widths = [value - 1 for value in ratios]
    bars = axes.barh(list(times), widths, left=1, color=colours(ratios))
    axes.bar_label(bars, [f"{value:.2f}" for value in ratios], padding=3, fontsize=9)
    axes.set_ylim(len(times) - 0.4, -0.6)
    finish_chart(figure, ratios, title, peer, path)


def write_sweep_chart(times: Times, title: str, path: Path) -> None:
    """A line of dots for each family, one for each case, with a stroke at their median."""
    families = by_family(times)
    figure = Figure(figsize=(8, 1.1 + 0.55 * len(families)), layout="constrained")
    axes = figure.subplots()
    labels = []
    all_ratios = []
    for line, (family, members) in enumerate(families.items()):
        ratios = [against_best_peer(row, "weft") for row in members.values()]
        heights = [line - 0.2 + 0.4 * index / len(ratios) for index in range(len(ratios))]
        axes.scatter(ratios, heights, s=18, c=colours(ratios), alpha=0.8, linewidths=0)
        axes.vlines(statistics.median(ratios), line - 0.33, line + 0.33, color="black", linewidth=2)
        figures = (
            f"median {statistics.median(ratios):.2f}, mean {statistics.geometric_mean(ratios):.2f}"
        )
        labels.append(f"{family.removeprefix('sweep-')}\n{figures}")
        all_ratios += ratios
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    finish_chart(figure, all_ratios, title, "the best peer", path)
