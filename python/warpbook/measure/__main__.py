"""`python -m warpbook.measure FILE`"""

import argparse
import sys
from pathlib import Path

from .benchmarks import Benchmarks
from .session import started

parser = argparse.ArgumentParser(
    prog="python -m warpbook.measure",
    description="Measures this machine's GPU. After `%device FILE`, times are predicted for it.",
)
parser.add_argument("file", type=Path, help="a new file, whose name ends in .toml")
file = parser.parse_args().file
if file.suffix != ".toml" or file.exists() or not file.parent.is_dir():
    parser.error(f"{file} should be a new .toml file, in a folder that exists")

with started() as session:
    device = session.result("device", "%device")
    if not device["name"]:
        sys.exit("There is no GPU here to measure.")
    if not device["data_sheet"]:
        sys.exit(
            f"warpbook has no data sheet for the {device['name']}, and a prediction needs one."
        )
    file.write_text(Benchmarks(session, device["data_sheet"], "median_us").file())
print(f"Measured the {device['name']}. To predict its times on any machine: %device {file}")
