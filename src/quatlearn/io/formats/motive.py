"""OptiTrack Motive's exports: a line of facts, and rows for the type, name, ID, quantity and axis of each column."""

from collections import defaultdict

from quatlearn.io.text.header import Heading, cut, positive

_LENGTHS = {"Meters": "m", "Centimeters": "cm", "Millimeters": "mm"}


def heading(lines: list[str]) -> Heading | None:
    at = next((at for at, line in enumerate(lines[:12]) if line.startswith("Frame")), 0)
    if at < 5 or not lines[0].startswith("Format Version"):
        return None
    first, names = cut(lines[0]), cut(lines[at])
    facts = dict(zip(first[::2], first[1::2], strict=False))
    *rows, quantities = ((row + [""] * len(names))[: len(names)] for row in map(cut, lines[1:at]) if any(row))
    if len(rows) < 2:
        return None
    kinds, labels = (["", "", *row[2:]] for row in rows[:2])
    # A marker that was measured and one that was solved may share a name, and a body has a rotation too.
    uses = defaultdict(set)
    for label, kind, quantity in zip(labels, kinds, quantities, strict=True):
        uses[label].add((kind, quantity))
    owners = []
    for label, kind, quantity in zip(labels, kinds, quantities, strict=True):
        is_solved = kind != "Marker" and any(other == "Marker" for other, _ in uses[label])
        is_turning = any(other == "Rotation" for _, other in uses[label])
        owners.append(
            " ".join([label, *[kind] * is_solved, *[quantity] * (is_turning or quantity != "Position")]).strip()
        )
    units = [_LENGTHS.get(facts.get("Length Units", ""), "") * (quantity == "Position") for quantity in quantities]
    return Heading(at + 1, names, units, owners, positive(facts.get("Export Frame Rate", "")), fewest=2)
