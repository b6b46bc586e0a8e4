# What differs between real labels, whose errors are taken as Student's, and labels of 0 or 1.

cdef const double CONFIDENT_LOG_ODDS = 10.0
# Prior variances of a coefficient, over its column's variance. The first is all but flat.
cdef const double FLAT_PRIOR = 1e6, LOGISTIC_PRIOR = 4.0


@cython.final
cdef class Likelihood:
    """A score is the label's mean, or for classes its log-odds."""

    cdef bint of_classes
    cdef double intercept_prior, slope_prior  # of the plain regression
    cdef double prior_rows, late_prior_rows  # what the priors of the error corrections are worth

    def __init__(self, of_classes):
        self.of_classes = of_classes
        self.intercept_prior = CONFIDENT_LOG_ODDS ** 2 if of_classes else FLAT_PRIOR
        self.slope_prior = LOGISTIC_PRIOR if of_classes else FLAT_PRIOR
        self.prior_rows, self.late_prior_rows = (3.0, 3.0) if of_classes else (30.0, 15.0)

    cdef inline double mean(self, double score) noexcept nogil:
        return sigmoid(score) if self.of_classes else score

    cdef inline double miss(self, double y, double score) noexcept nogil:
        return resolved(y - self.mean(score), y)

    cdef inline double loss(self, double y, double score) noexcept nogil:
        return log_loss(score, y) if self.of_classes else squared(resolved(y - score, y))

    cdef inline double variance(self, double mean_loss) noexcept nogil:
        """Return the square of the unit in which scores are compared."""
        return 1.0 if self.of_classes else mean_loss

    cdef inline double hopeless(self, double rival_loss) noexcept nogil:
        """Return the mean loss that shows a regression to be lost. A coin's is 0.69."""
        return 1.0 if self.of_classes else 100.0 * rival_loss

    cdef inline double curvature(self, double miss, double score) noexcept nogil:
        if not self.of_classes:
            return 1.0
        return first_lane(logistic_curvature(splat(fabs(miss)), splat(score)))

    cdef inline void learn(
        self, Rls rls, double y, double score, double leverage, double weight
    ) noexcept nogil:
        """Update along the row whose leverage h was last taken.

        For classes, match the posterior's moments, with E sigmoid(s) = sigmoid(k E s) for
        k^-2 = 1 + pi h / 8 (MacKay 1992). Newton's step is far too short for a rare class.
        """
        if not self.of_classes:
            rls.update(weight, weight * self.miss(y, score))
            return
        cdef double k = 1.0 / sqrt(1.0 + M_PI / 8.0 * leverage), p = sigmoid(k * score)
        cdef double curvature = k * k * p * (1.0 - p)
        weight /= 1.0 - curvature * leverage
        rls.update(weight * curvature, weight * k * (y - p))

    cdef inline vec densities(self, vec losses) noexcept nogil:
        """Return each likelihood over that of no loss. The losses are in units of the variance."""
        if self.of_classes:
            return vec_exp(-losses, -300.0)
        cdef vec root = splat(1.0) / (1.0 + 0.1 * losses)
        return (root * root) * (root * root) * root

    cdef inline double ratio(self, double loss, double rival_loss, double variance) noexcept nogil:
        """Return how much likelier the rival's loss is."""
        if self.of_classes:
            return smaller(exp(loss - rival_loss), ONE_ROW_ODDS)
        cdef double spread = 10.0 * variance + 1e-100
        cdef double root = smaller((spread + loss) / (spread + rival_loss), 1e9)
        return squared(root * root) * root


cdef Likelihood REAL_LABELS = Likelihood(False), CLASSES = Likelihood(True)


cdef inline vec logistic_curvature(vec miss, vec score) noexcept nogil:
    """Return p (1 - p), given |y - p|.

    After a confident mistake that is near 0. The floor then limits the score's step to the larger
    of 10 and the score itself, so one row can undo any score.
    """
    return miss * vec_max(1.0 - miss, miss / vec_max(splat(CONFIDENT_LOG_ODDS), vec_abs(score)))


# Page's test. Odds that decay each row grow only if a rival is better by a margin. That is wide
# where the experts would lose their diversity, and narrow where only the correction starts again.
cdef const double WIDE_MARGIN = 0.85, NARROW_MARGIN = 0.97, DECISIVE_ODDS = 1e10
cdef const double ONE_ROW_ODDS = 20.0  # where one row must not decide


cdef inline bint is_beaten(double* odds, double ratio, double decay) noexcept nogil:
    """Take a row's likelihood ratio into the odds. If they are decisive, start them again."""
    odds[0] = larger(1.0, odds[0] * decay * ratio)
    if odds[0] < DECISIVE_ODDS:
        return False
    odds[0] = 1.0
    return True
