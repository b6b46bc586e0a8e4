"""The CPU time and peak memory of `fastflh run`, beside those of a three-line pandas script.

It prints the table in docs/benchmarks.md. Each file has a time column and nine columns of numbers.
Both programs run as fresh processes, in turns, and each figure is from the quickest run. It needs a
Unix system. It imports nothing large, since a child's peak memory starts from its parent's.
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

WRITE = """
import sys, numpy as np, pandas as pd
path, rows, dates, separator, mark, numbers, gaps = sys.argv[1:]
random = np.random.default_rng(0)
table = pd.DataFrame(random.normal(size=(int(rows), 8)), columns=list("abcdefgh"))
table["y"] = table.sum(axis=1) + random.normal(size=len(table))
table.loc[random.random(len(table)) < float(gaps), "y"] = np.nan
minutes = pd.date_range("2020-01-01", periods=len(table), freq="min")
table.insert(0, "time", minutes.strftime(dates))
table.to_csv(path, index=False, sep=separator, decimal=mark, float_format=numbers or None)
"""

FILES = {
    "6 decimals": ("%Y-%m-%d %H:%M:%S", ",", ".", "%.6f", "0"),
    "17 digits": ("%Y-%m-%d %H:%M:%S", ",", ".", "", "0"),
    "German spelling": ("%d.%m.%Y %H:%M", ";", ",", "%.6f", "0"),
    "1% unlabelled": ("%Y-%m-%d %H:%M:%S", ",", ".", "%.6f", "0.01"),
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
    print("| File | CPU seconds | pandas | Peak MiB | pandas |\n|---|--:|--:|--:|--:|")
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
            times, peaks = zip(*(min(own) for own in zip(*runs, strict=True)), strict=True)
            cells = name, *(f"{each:.1f}" for each in times), *(f"{each:.0f}" for each in peaks)
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
