"""Single(PortfolioONS) against the ONS of universal-portfolios, on a CSV of price relatives.

That package pins pandas, so it runs from an environment of its own:

    python3 -m venv rival && rival/bin/pip install universal-portfolios six
    python bench/portfolio.py nyse_o.csv rival/bin/python
"""

import argparse
import subprocess

import numpy as np
from timing import seconds

import fastflh as ff

RIVAL = """
import sys, time
import pandas as pd
from universal.algos import ONS

relatives = pd.read_csv(sys.argv[1])
prices = pd.concat([relatives[:1] * 0 + 1, relatives], ignore_index=True).cumprod()
start = time.process_time()
wealth = ONS().run(prices, log_progress=False).total_wealth
print(time.process_time() - start, wealth)
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="a header, then a row of price relatives per day")
    parser.add_argument("rival_python")
    options = parser.parse_args()
    relatives = np.loadtxt(options.file, delimiter=",", skiprows=1)

    def run():
        return ff.Single(ff.PortfolioONS(), ff.LogWealth(), relatives.shape[1]).run(relatives)

    ours = min(seconds(run) for _ in range(5))
    printed = subprocess.check_output([options.rival_python, "-c", RIVAL, options.file], text=True)
    theirs, their_wealth = map(float, printed.split()[-2:])
    print(f"fastflh:              {ours:.3f} s, wealth {np.exp(-run().losses.sum()):.2f}")
    print(f"universal-portfolios: {theirs:.3f} s, wealth {their_wealth:.2f}")
    print(f"{theirs / ours:.0f} times the speed")


if __name__ == "__main__":
    main()
