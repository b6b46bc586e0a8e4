# The wrappers that a model's options put around its mixer, from the inside out.

@cython.final
cdef class Options:
    cdef object delay, on_missing, season, horizon
    cdef bint intervals, changes

    def __init__(self, delay, on_missing, intervals=False, changes=False, season=None, horizon=1):
        self.delay, self.on_missing, self.horizon = delay, on_missing, horizon
        self.intervals, self.changes, self.season = intervals, changes, season


cdef Predictor stacked(
    Predictor predictor, Inspector inspector, Options options, make_mixer, ahead=0
):
    """`make_mixer` takes a further delay, and is needed for the second step of a horizon."""
    cdef Seasonal seasonal = None
    lag = Lag(options.delay, ahead)
    if lag.delay or lag.ahead:
        predictor = Delayed(predictor, lag, inspector)
    if options.season:
        predictor = seasonal = Seasonal(predictor, lag, options.season)
    if options.changes and not ahead:
        predictor = Alarms(predictor, lag, seasonal)
    imputed = inspector.shape.inputs if inspector.imputes else 0
    if imputed:
        predictor = Imputing(predictor)
    if options.intervals:
        predictor = Intervals(predictor, lag, imputed)
    if options.horizon > 1 and not ahead:
        predictor = Horizon(
            predictor, options.horizon, make_mixer(1), options.delay,
            lambda inner, ahead: stacked(inner, inspector, options, None, ahead),
        )
    return predictor
