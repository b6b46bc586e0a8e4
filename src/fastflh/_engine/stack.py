"""The wrappers that a model's options put around its mixer."""

from collections.abc import Callable

from . import core, drive, simd


def stacked(
    make_mixer: Callable[[], core.Mixer],
    delay: int,
    on_missing: str,
    intervals: bool = False,
    changes: bool = False,
    season: int | None = None,
    horizon: int = 1,
) -> tuple[core.Mixer, core.Predictor, drive.Inspector]:
    """Return a mixer, that mixer in its wrappers, and the inspector of its rows."""
    mixer = make_mixer()
    inspector = drive.Inspector(mixer, on_missing)
    imputed = mixer.shape["inputs"] if on_missing == "impute" else 0

    def layered(predictor: core.Predictor, changes: bool = False) -> core.Predictor:
        seasonal = None
        if season:
            predictor = seasonal = simd.Seasonal(predictor, season)
        if changes:
            predictor = simd.Alarms(predictor, seasonal)
        if imputed:
            predictor = simd.Imputing(predictor)
        return simd.Intervals(predictor, mixer, imputed, seasonal) if intervals else predictor

    predictor = layered(mixer, changes)
    if horizon > 1:
        predictor = simd.Horizon(predictor, horizon, make_mixer(), delay, layered)
    if delay:
        predictor = drive.Delayed(predictor, delay, inspector)
    return mixer, predictor, inspector
