"""TRC, the marker files of Motion Analysis and OpenSim."""

from quatlearn.io.text.header import Heading, cut, positive


def heading(lines: list[str]) -> Heading | None:
    if len(lines) < 5 or not lines[0].startswith("PathFileType"):
        return None
    facts = dict(zip(lines[1].split(), lines[2].split(), strict=False))
    markers = [name for name in (cut(lines[3]) if "\t" in lines[3] else lines[3].split())[2:] if name]
    names = ["Frame#", "Time", *(f"{axis}{number}" for number in range(1, len(markers) + 1) for axis in "XYZ")]
    units, owners = (
        ["", "s", *[facts.get("Units", "")] * 3 * len(markers)],
        ["", "", *(own for own in markers for _ in "XYZ")],
    )
    return Heading(5, names, units, owners, positive(facts.get("DataRate", "")), fewest=2)
