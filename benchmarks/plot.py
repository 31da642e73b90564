"""The picture in docs/performance.md."""

from matplotlib.figure import Figure


def draw(again, first, path):
    figure = Figure(figsize=(7.5, 4), dpi=110, layout="constrained")
    axes = figure.subplots()
    sizes = list(again)
    for label, results, name, style in (
        ("capgate-kg, first decision for a pair", first, "capgate-kg", ":o"),
        ("cedarpy", again, "cedarpy", "-s"),
        ("pycasbin", again, "pycasbin", "-^"),
        ("capgate-kg, a pair seen before", again, "capgate-kg", "-o"),
    ):
        colour = {"capgate-kg": "#0b6e4f", "cedarpy": "#b4651a", "pycasbin": "#50609a"}[name]
        axes.loglog(
            sizes, [results[size][name].p50 for size in sizes], style, color=colour, label=label
        )
    axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
    axes.set_yticks([1, 10, 100, 1000], ["1", "10", "100", "1,000"])
    axes.set(xlabel="Agents in the policy", ylabel="µs per decision (median)")
    axes.minorticks_off()
    axes.margins(x=0.08)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(path)
