"""The picture in docs/performance.md."""

from matplotlib.figure import Figure


def draw(again, known, new, path):
    figure = Figure(figsize=(7.5, 4), dpi=110, layout="constrained")
    axes = figure.subplots()
    sizes = list(again)
    for label, results, name, style in (
        ("capgate-kg, a new agent", new, "capgate-kg", ":o"),
        ("capgate-kg, a known agent's new pair", known, "capgate-kg", "--o"),
        ("capgate-kg, a pair seen before", again, "capgate-kg", "-o"),
        ("cedarpy", again, "cedarpy", "-s"),
        ("pycasbin", again, "pycasbin", "-^"),
    ):
        colour = {"capgate-kg": "#0b6e4f", "cedarpy": "#b4651a", "pycasbin": "#50609a"}[name]
        medians = [times[name].p50 for times in results.values()]
        axes.loglog(list(results), medians, style, color=colour, label=label)
    axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
    axes.set_yticks([1, 10, 100, 1000], ["1", "10", "100", "1,000"])
    axes.set(xlabel="Agents in the policy", ylabel="µs per decision (median)")
    axes.minorticks_off()
    axes.margins(x=0.08)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(path)
