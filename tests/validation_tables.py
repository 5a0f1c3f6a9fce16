"""The record of every validation case, and the tables of docs/validation.md that sum it up.

`python tests/validation_tables.py` rewrites the tables from the record, and runs no case.
"""

import csv
import re
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "validation.md"
RECORD = PAGE.with_suffix(".csv")
COLUMNS = ["case", "pyf3d", "theory", "off by", "allowed"]

# By the page's heading: each row's title, and a pattern for the cases that it stands for.
ROWS = {
    "SBS": {
        "Gain through 140 um": r"^SBS gain, 140 um, by",
        "Gain across both ion modes of C5H12": r"two ion modes",
        "Gain through 1 mm of sheared flow": r"^SBS through 1 mm|^SBS gain, He, 1 mm",
        "Gain less loss, where the flow spans both resonances": r"^SBS gain less loss",
        "Loss of a blue seed in plasma at rest": r"^SBS of a blue seed",
        "Gain per mm as it rises in time, against ADEPT": r"^SBS gain per mm.*ADEPT",
        "Reflectivity with pump depletion": r"^SBS reflectivity with depletion",
        "Power grown from thermal noise, W a mode": r"^Thermal SBS (per mode|.*1\.2 ns)",
        "That power if the flow rises toward the entrance, over the reverse": r"^SBS from noise in",
    },
    "SRS": {
        "Gain through 84 um": r"^SRS gain, 84 um|^SRS in 84 um of CH in 54",
        "Peak gain per mm with relativistic electrons": r"simulated gain per mm",
        "Gain through a ramp, with dz = 1.6 um": r"^SRS through 1 mm.* 640 zones",
        "Gain through a ramp, with dz = 4 um": r"^SRS through 1 mm.* 250 zones",
        "Gain per mm across the spectrum, against ADEPT": r"^SRS gain per mm.*ADEPT",
        "Reflectivity with pump depletion": r"^SRS reflectivity with depletion",
        "Power grown from thermal noise, W a mode": r"^Thermal SRS per mode",
        "Gain of forward SRS with anti-Stokes light": r"anti-Stokes",
    },
    "CBET": {
        "A probe's gain on resonance, 10 to 80 degrees apart": r"^The same on resonance",
        "A probe's gain where flow makes the resonance": r"with no shift, in a flow",
        "A probe's gain, polarised in the beams' plane": r"polarised in the plane",
        "A probe's gain with f/8 speckles, times five": r"^With f/8 phase plates",
        "Phase between a probe's two polarisations, rad": r"^Phase between",
        "Amplification of one of two equal Gaussian beams": r"^Equal Gaussian",
        "SBS gain of one seed from two beams": r"^SBS gain along -z",
    },
    "Trapping": {
        "A strong seed's steady gain over a weak one's, against ADEPT": r"15 per ps",
        "That ratio if no trapped electron is replaced": r"seed 0\.001, no replacement",
        "Absorption by a Langmuir wave over the linear value": r"^Driven Langmuir",
        "Absorption by an ion wave over the linear value": r"^Driven ion",
        "An ion wave's absorption at a bounce number of 1": r"beyond the model's range",
    },
    "Light": {
        "Radius of a Gaussian beam after 400 um, um": r"^Radius of",
        "Period of a beam's swing in a channel, um": r"^Period of",
        "Default transmission through CH and gold": r"^Default transmission",
        "Width of an f/8 speckle, um": r"^Speckle width",
        "Contrast with polarisation smoothing or SSD": r"^Contrast (with|over)",
        "SBS gain with SSD over that without": r"^SBS gain with SSD",
    },
    "Flow and conduction": {
        "Growth of a ripple by filamentation": r"by filamentation",
        "Bending of a beam by a transverse flow, mrad": r"^Bending",
        "Pressure behind the shock in Sod's tube": r"^Sod's",
        "Decay per ps of a ripple in Te, local and nonlocal": r"ripple in Te",
    },
    "A real corona": {
        "SBS gain from 350.2 to 350.8 nm": r"^Simulated SBS",
        "SRS gain at 560 and 600 nm": r"^Simulated SRS",
        "Transmission": r"^Transmission, with",
    },
    "Mixing": {
        "Growth rate of one Rayleigh-Taylor mode": r"tanh interface|density ratio of 30",
        "Order of accuracy of the derivative": r"^Order of the derivative",
    },
}


def recorded():
    """The cells of each case, by subject and case."""
    record = {}
    with RECORD.open(newline="") as file:
        for subject, case, *cells in list(csv.reader(file))[1:]:
            record.setdefault(subject, {})[case] = cells
    return record


def _share_of_tolerance(cells):
    off, allowed = (float(cell.rstrip("%")) for cell in cells[2:])
    return abs(off) / allowed


def _table(rows, cases):
    lines = [f"| {' | '.join(COLUMNS)} |", "|---|--:|--:|--:|--:|"]
    for title, pattern in rows.items():
        found = [cells for case, cells in cases if re.search(pattern, case)]
        assert found, f"No case is left for the row '{title}'."
        lines.append(f"| {' | '.join([title, *max(found, key=_share_of_tolerance)])} |")
    return "\n".join(lines) + "\n"


def page(record):
    """The page, with the first table under each heading made from the record."""
    text, cases = PAGE.read_text(), [each for cases in record.values() for each in cases.items()]
    for heading, rows in ROWS.items():
        old = re.search(rf"^## {heading}\n(?:[^|#\n].*\n|\n)*((?:\|.*\n)+)", text, re.MULTILINE)
        text = text[: old.start(1)] + _table(rows, cases) + text[old.end(1) :]
    return text


def write(record):
    with RECORD.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["subject", *COLUMNS])
        for subject, cases in record.items():
            writer.writerows([subject, case, *cells] for case, cells in cases.items())
    PAGE.write_text(page(record))


if __name__ == "__main__":
    write(recorded())
