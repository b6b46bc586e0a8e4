"""The examples and the code in the manual run, and the manual's links lead somewhere."""

import json
import re
import runpy
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from places import ROOT

from fastflh._cli import main

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
TRANSCRIPT = re.compile(r"^```console\n\$ fastflh (.*?)\n(.*?)^```", re.MULTILINE | re.DOTALL)

matplotlib.use("Agg")


def code_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if code_blocks(page)], ids=lambda page: page.name
)
def test_the_code_on_a_page_runs(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "manual"}
    for block in code_blocks(page):
        exec(compile(block, page.name, "exec"), namespace)
    # A transcript shows a command and what it prints.
    for command, printed in re.findall(TRANSCRIPT, page.read_text("utf-8")):
        capsys.readouterr()
        assert main(command.split()) == 0
        assert capsys.readouterr().out == printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8"))
    for name, anchor in links:
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_hedge_example_beats_every_rolling_window(capsys):
    runpy.run_path(str(ROOT / "examples" / "hedge_ratio.py"), run_name="__main__")
    ours, *rolling = map(float, re.findall(r" (\d+\.\d+)$", capsys.readouterr().out, re.MULTILINE))
    assert len(rolling) == 3
    assert 1 < ours < min(rolling)


def test_the_paths_example_shows_the_cost_of_too_short_or_long_a_memory(
    capsys, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / "hedging_paths.py"), run_name="__main__")
    rows = [line.split()[1:] for line in capsys.readouterr().out.splitlines()[1:5]]
    means, spreads, _ = np.array(rows, float).T
    # A perfect hedge without fees would earn the carry, with the stock's own risk.
    assert means[1] < means[0] < 500 * 0.03
    assert 0.3 * 500**0.5 < spreads[0] < spreads[2] < spreads[3]
    assert (tmp_path / "hedging_paths.png").read_bytes().startswith(b"\x89PNG")


def test_the_pairs_example_trades_as_often_in_a_rough_market_and_earns(capsys):
    runpy.run_path(str(ROOT / "examples" / "pairs_trade.py"), run_name="__main__")
    calm, rough, sharpe = map(float, re.findall(r"[\d.]+", capsys.readouterr().out))
    assert [calm, rough] == pytest.approx([20, 20], abs=3)  # It trades on p-values below 0.2.
    assert sharpe > 3 * (252 / 4500) ** 0.5  # three standard errors


def test_the_comparison_example_counts_the_experts(capsys):
    runpy.run_path(str(ROOT / "examples" / "flh_against_aflh.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert re.search(r"1,000 +FLH +1,001", printed)
    assert re.search(r"1,000 +AFLH +21", printed)


@pytest.mark.slow
def test_the_benchmark_example_times_every_model(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # It would switch the timing off.
    pytest.importorskip("pytest_benchmark")
    example, report = ROOT / "examples" / "test_model_speed.py", tmp_path / "times.json"
    options = "-p", "no:cacheprovider", f"--benchmark-json={report}"
    subprocess.run([sys.executable, "-m", "pytest", example, *options], cwd=tmp_path, check=True)
    repeats = {
        b["param"]: b["stats"]["rounds"] for b in json.loads(report.read_text())["benchmarks"]
    }
    assert repeats == {"FLH": 20, "AFLH": 20, "Regressor": 20}
