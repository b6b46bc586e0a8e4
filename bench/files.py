"""The CPU time and peak memory of `fastflh run`, beside those of a three-line pandas script.

Each file has a time column and nine columns of numbers. Both programs run as fresh processes, in
turns, and each figure is the least of its runs. It needs a Unix system.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

PANDAS = """
import sys, pandas as pd, fastflh as ff
table = pd.read_csv(sys.argv[1], sep=sys.argv[3], decimal=sys.argv[4])
result = ff.Regressor().run(table.iloc[:, 1:-1], table["y"])
table[["time", "y"]].assign(prediction=result.predictions).to_csv(sys.argv[2], index=False)
"""

# In a process of its own, since a child's peak memory starts from its parent's.
WRITE = """
import sys, numpy as np, pandas as pd
path, rows, dates, separator, mark, numbers, gaps = sys.argv[1:]
random = np.random.default_rng(0)
table = pd.DataFrame(random.normal(size=(int(rows), 8)), columns=list("abcdefgh"))
table["y"] = table.sum(axis=1) + random.normal(size=len(table))
table.loc[random.random(len(table)) < float(gaps), "y"] = np.nan
minutes = pd.date_range("2020-01-01", periods=len(table), freq="min")
table.insert(0, "time", minutes.strftime(dates) if dates else table.index)
table.to_csv(path, index=False, sep=separator, decimal=mark, float_format=numbers or None)
"""

FILES = {
    "counted times, 6 decimals": ("", ",", ".", "%.6f", "0"),
    "ISO times, 6 decimals": ("%Y-%m-%d %H:%M:%S", ",", ".", "%.6f", "0"),
    "ISO times, 17 digits": ("%Y-%m-%d %H:%M:%S", ",", ".", "", "0"),
    "German dates and commas": ("%d.%m.%Y %H:%M", ";", ",", "%.6f", "0"),
    "1% of labels empty": ("", ",", ".", "%.6f", "0.01"),
}


def cost(*arguments: object) -> tuple[float, float]:
    """Return the CPU seconds and the peak MiB of one Python process."""
    child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, child.args)
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=500_000)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    print(f"{options.rows:,} rows".ljust(28) + f"{'fastflh run':>18}{'pandas':>18}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as folder:
        path, output = Path(folder, "in.csv"), Path(folder, "out.csv")
        for name, spelling in FILES.items():
            cost("-c", WRITE, path, options.rows, *spelling)
            gaps = float(spelling[-1]) > 0
            ours = "-m", "fastflh", "run", path, "--target", "y", "--output", output
            script = PANDAS.replace("()", "(on_missing='skip')") if gaps else PANDAS
            programs = (
                (*ours, "--on-missing", "skip" if gaps else "raise"),
                ("-c", script, path, output, *spelling[1:3]),
            )
            runs = [[cost(*program) for program in programs] for _ in range(options.runs)]
            least = [min(own) for own in zip(*runs, strict=True)]
            figures = "".join(f"{seconds:8.2f} s{peak:4.0f} MiB" for seconds, peak in least)
            print(f"{name:<28}{figures}{least[0][0] / least[1][0]:8.2f}", flush=True)


if __name__ == "__main__":
    main()
