"""Vicon's exports: a title, the rate, the markers or devices, the components and the units."""

from quatlearn.io.text.header import Heading, cut, positive, spread


def heading(lines: list[str]) -> Heading | None:
    at = next(
        (at for at, line in enumerate(lines[:100]) if line.startswith("Frame") and cut(line)[1:2] == ["Sub Frame"]), 0
    )
    if not 3 <= at < len(lines) - 1:
        return None
    title, rate, owners, names, units = map(cut, lines[at - 3 : at + 2])
    return Heading(
        at + 2, names, units, spread(owners, len(names)), positive("".join(rate[:1])), "".join(title[:1]), fewest=2
    )
