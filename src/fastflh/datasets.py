"""Three small real data sets, all in the public domain, as distributed with statsmodels."""

from importlib import resources

import numpy as np

from ._base.typing import Floats

__all__ = ["longley", "nile", "sunspots"]


def sunspots() -> Floats:
    """Return the monthly sunspot number from January 1749 (NOAA NGDC), in the shape (3126,).

    Examples:
        >>> series = ff.datasets.sunspots()
        >>> X, y = series[:-1], series[1:]  # Forecast each month from the one before.
        >>> ff.Regressor().run(X, y).predictions.shape
        (3125,)
    """
    return _columns("sunspots_monthly", [1])


def nile() -> Floats:
    """Return the Nile's yearly flow at Aswan, 1871 to 1970 (Cobb 1978), in the shape (100,).

    Examples:
        The flow drops around 1899.

        >>> flow, years = ff.datasets.nile(), np.arange(1871, 1971)
        >>> bool(flow[years >= 1899].mean() < 0.8 * flow[years < 1899].mean())
        True
    """
    return _columns("nile", [1])


def longley() -> tuple[Floats, Floats]:
    """Return Longley's (1967) ill-conditioned regression of US employment, as `(X, y)`.

    The columns of X are the GNP deflator, GNP, unemployment, armed forces, population and year.

    Examples:
        >>> X, y = ff.datasets.longley()
        >>> X.shape, y.shape
        ((16, 6), (16,))
    """
    return _columns("longley", list(range(6))), _columns("longley", [6])


def _columns(name: str, columns: list[int]) -> Floats:
    with (resources.files("fastflh") / "_data" / f"{name}.csv").open() as file:
        return np.loadtxt(file, delimiter=",", skiprows=1, usecols=columns)
