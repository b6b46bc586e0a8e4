# Whether a surprising label was a mistake or the first after a jump, and where the relation went.

cdef enum:
    LEVEL  # Only the intercept has jumped,
    RELATION  # or every coefficient has.
    JUMPS

cdef const double FIRST_ODDS = 0.1, DISMISSED_ODDS = 1e-4, ACCEPTED_ODDS = 100.0
# A filter with less leverage is ready to take over, as a level's is at its third row. With less
# than the second, it has had its chance.
cdef const double READY_LEVERAGE = 0.6, LAST_LEVERAGE = 0.1


cdef struct Trial:
    double rows  # since the surprise, or 0 once the trial has ended
    double noise  # the errors' variance before the surprise
    double square  # of the surprise, and after the trial, of the filter's recent errors
    double held  # the share of the surprise that was still there a row later
    double weights[JUMPS]
    double odds[JUMPS]  # against no jump
    double lasting[JUMPS]  # the fading share of earlier surprises that were such jumps
    double largest  # the fading largest square of those that lasted


@cython.final
cdef class Jumps:
    """For each kind of jump, a Kalman filter starts at the experts' point, with a prior as wide as
    the surprise. Bayes' rule then weighs it against the experts' forecast.
    """

    cdef Py_ssize_t kinds
    cdef list filters
    cdef void** borrowed  # the filters, since a list cannot be indexed without the GIL
    cdef Trial trial

    def __init__(self, Store store, size, has_slopes):
        self.kinds = JUMPS if has_slopes else 1
        self.filters = [Rls(store, f"jump_{k}", size) for k in range(self.kinds)]
        self.borrowed = <void**>PySequence_Fast_ITEMS(self.filters)
        store.keep("jump_trial", <double*>&self.trial, sizeof(Trial) // sizeof(double))

    cdef inline double lead(self, const double* row, double own) noexcept nogil:
        """Return what the chance of a jump adds to the forecast `own`."""
        cdef double total = 0.0
        cdef Py_ssize_t k
        for k in range(self.kinds if self.trial.rows else 0):
            total += self.trial.weights[k] * ((<Rls>self.borrowed[k]).score(row) - own)
        return total

    cdef inline void shift(self, double change) noexcept nogil:
        if self.trial.rows:
            (<Rls>self.borrowed[<int>LEVEL]).shift(change)

    cdef void open(
        self, const double* point, FeatureScales scales, double y, double noise
    ) noexcept nogil:
        cdef Trial* trial = &self.trial
        cdef double prior, miss = y - scalar_dot(scales.count + 1, point, scales.bounded)
        cdef Py_ssize_t k
        trial.rows, trial.noise, trial.square = 1.0, noise, miss * miss + 1e-100
        for k in range(self.kinds):
            prior = smaller(trial.square / noise, LARGEST_PRIOR) / (1 + k * scales.count)
            (<Rls>self.borrowed[k]).start(point, scales.columns, prior, k * prior)
            (<Rls>self.borrowed[k]).absorb(scales.bounded, 1.0, miss)
            # One label is followed only as far as surprises of about its size have lasted before.
            trial.weights[k] = trial.lasting[k] * trial.largest
            trial.weights[k] /= trial.largest + 0.01 * trial.square
            trial.odds[k] = FIRST_ODDS + trial.weights[k] / (1.001 - trial.weights[k])

    cdef inline const vec* learn(
        self, const double* row, double y, double own, const Screening* found
    ) noexcept nogil:
        """Return the point of a filter that has won, or NULL."""
        if self.trial.rows:
            return self.weigh(row, y, own, found.variance)
        if self.kinds < JUMPS or self.trial.noise == 0:
            return NULL
        # A jump in a rare effect shows again only at its next event, so this filter goes on.
        cdef double miss = y - (<Rls>self.borrowed[<int>RELATION]).score(row)
        cdef double recent = self.trial.square
        (<Rls>self.borrowed[<int>RELATION]).absorb(row, 1.0, miss)
        self.trial.square = larger(0.7 * recent, miss * miss)
        # Unless it has fitted the rows between, it may match an outlier by chance.
        if found.trust < 1 and max(16.0 * miss * miss, 400.0 * recent) < squared(found.residual):
            return (<Rls>self.borrowed[<int>RELATION]).coef
        return NULL

    cdef const vec* weigh(
        self, const double* row, double y, double own, double variance
    ) noexcept nogil:
        cdef Trial* trial = &self.trial
        cdef double score, evidence, h, leverage = 0.0, total = 1.0
        # Without a jump, the error may be ordinary, or as large as the surprise.
        cdef double none = log_density(y - own, variance)
        none = larger(none, log_density(y - own, trial.square) - 1.0)
        cdef Py_ssize_t k, best = 0
        trial.rows += 1.0
        for k in range(self.kinds):
            score = (<Rls>self.borrowed[k]).score(row)
            h = (<Rls>self.borrowed[k]).leverage(row)
            (<Rls>self.borrowed[k]).update(1.0, y - score)
            evidence = log_density(y - score, trial.noise * (1.0 + h))
            if (<Rls>self.borrowed[k]).size == 1:  # A series' new level may be noisier too.
                evidence = larger(evidence, log_density(y - score, trial.square / OUTLIER_SQUARE))
            if k == LEVEL and trial.rows == 2 and score != own:
                trial.held = min(max((y - own) / (score - own), 0.0), 1.0)
            trial.odds[k] = min(trial.odds[k] * exp(min(evidence - none, 100.0)), 1e200)
            total += trial.odds[k]
            if k == LEVEL or trial.odds[k] > trial.odds[best]:
                best, leverage = k, h
        for k in range(self.kinds):
            trial.weights[k] = trial.odds[k] / total
        if trial.odds[best] > ACCEPTED_ODDS and leverage < READY_LEVERAGE:
            return self.close(best, True)
        if trial.odds[best] < DISMISSED_ODDS or leverage < LAST_LEVERAGE:
            return self.close(best, False)
        return NULL

    cdef const vec* close(self, Py_ssize_t best, bint has_won) noexcept nogil:
        cdef Trial* trial = &self.trial
        cdef Py_ssize_t k
        trial.rows = 0.0
        for k in range(self.kinds):
            trial.lasting[k] *= 0.5
        trial.lasting[best if has_won else <int>LEVEL] += 0.5 * (1.0 if has_won else trial.held)
        if has_won or trial.held > 0.5:
            trial.largest = larger(0.7 * trial.largest, trial.square)
        return (<Rls>self.borrowed[best]).coef if has_won else NULL


cdef inline double log_density(double error, double variance) noexcept nogil:
    """Student's, with 10 degrees of freedom and without its constant."""
    return -0.5 * log(variance) - 5.5 * log1p(0.1 * error * error / variance)
