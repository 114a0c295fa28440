"""Draws recall time beside the peers, and against the size of the history."""

from matplotlib.figure import Figure

_OURS, _THEIRS = "#1f6f8b", "#a9b1b7"
_BARS = {
    "mem0 search ms": ("mem0 search, in process", _THEIRS),
    "recipe search ms": ("Plain recipe, in process", _THEIRS),
    "recall ms": ("longrecall, over HTTP", _OURS),
    "embedding alone ms": ("Embedding the query alone", _THEIRS),
}


def draw(peers, sizes, path):
    figure = Figure(figsize=(10, 2.8), dpi=120, layout="constrained")
    left, right = figure.subplots(1, 2)
    for key, (label, colour) in reversed(_BARS.items()):
        if key in peers:
            left.bar_label(left.barh(label, peers[key], color=colour), fmt="%.1f", padding=3)
    left.set(title=f"One query, {peers['messages']} messages", xlabel="median ms")
    labels = [name.rpartition(" ")[2] for name in sizes]
    right.bar_label(right.bar(labels, list(sizes.values()), color=_OURS), fmt="%.1f", padding=3)
    right.set(title="One recall over HTTP", xlabel="messages of the user", ylabel="median ms")
    for axes in left, right:
        axes.spines[["top", "right"]].set_visible(False)
        axes.margins(0.1)
    figure.savefig(path)
