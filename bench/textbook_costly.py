"""Numba loops as in textbook.py, for kernels, least squares, domains and portfolios.

Each expert works alone, and each projection is exact.
"""

import numpy as np
from numba import njit
from textbook import AFLH_ROOM, admit

kernel = njit(fastmath=True, error_model="numpy", _nrt=False)
loop = njit(fastmath=True, error_model="numpy")


@kernel
def dot(a, b, size):
    total = 0.0
    for j in range(size):
        total += a[j] * b[j]
    return total


@kernel
def factorise(matrix, size):
    """Cholesky's method, in place and row by row. The diagonal is left inverted."""
    for i in range(size):
        row = matrix[i]
        for j in range(i):
            row[j] = (row[j] - dot(row, matrix[j], j)) * matrix[j, j]
        row[i] = (row[i] - dot(row, row, i)) ** -0.5


@kernel
def solve(factor, size, v):
    for i in range(size):
        v[i] = (v[i] - dot(factor[i], v, i)) * factor[i, i]
    for i in range(size - 1, -1, -1):
        v[i] = known = v[i] * factor[i, i]
        for j in range(i):
            v[j] -= known * factor[i, j]


@kernel
def find_gain(inverse, x, gain):
    """Write P x, and return x'Px."""
    for a in range(len(x)):
        gain[a] = dot(inverse[a], x, len(x))
    return dot(gain, x, len(x))


@kernel
def move(coef, inverse, gain, step, shrink):
    for a in range(len(coef)):
        coef[a] += step * gain[a]
        factor = shrink * gain[a]
        for b in range(len(coef)):
            inverse[a, b] -= factor * gain[b]


@loop
def flh_least_squares(features, labels, zeta, is_vaw):
    rounds, dim = features.shape
    coef, inverse = np.zeros((rounds, dim)), np.zeros((rounds, dim, dim))
    weight, born, slot = np.zeros(rounds), np.zeros(rounds, np.int64), np.arange(rounds)
    predicted, gain = np.zeros(rounds), np.zeros(dim)
    for t in range(rounds):
        np.fill_diagonal(inverse[t], 1.0)
        for i in range(admit(t + 1, False, weight, born, slot, t)):
            shrink = 1.0 / (1.0 + find_gain(inverse[i], features[t], gain))
            fit = dot(coef[i], features[t], dim)
            score = fit * shrink if is_vaw else fit
            predicted[t] += weight[i] * score
            weight[i] *= np.exp(-zeta * (score - labels[t]) ** 2)
            move(coef[i], inverse[i], gain, (labels[t] - fit) * shrink, shrink)
    return predicted


@loop
def flh_kawv(features, labels, zeta, bandwidth):
    """The kernel is Gaussian, and is evaluated once a round."""
    rounds = len(labels)
    factors = [np.empty((rounds - i, rounds - i)) for i in range(rounds)]
    whitened, predicted = np.zeros((rounds, rounds)), np.zeros(rounds)
    weight, born, slot = np.zeros(rounds), np.zeros(rounds, np.int64), np.arange(rounds)
    for t in range(rounds):
        values = np.exp(-0.5 * (((features[:t] - features[t]) / bandwidth) ** 2).sum(axis=1))
        for i in range(admit(t + 1, False, weight, born, slot, t)):
            factor, age = factors[i], t - i
            row = factor[age]
            for j in range(age):
                row[j] = (values[i + j] - dot(row, factor[j], j)) * factor[j, j]
            fit, row[age] = dot(row, whitened[i], age), (2.0 - dot(row, row, age)) ** -0.5
            score, whitened[i, age] = fit * row[age] ** 2, (labels[t] - fit) * row[age]
            predicted[t] += weight[i] * score
            weight[i] *= np.exp(-zeta * (score - labels[t]) ** 2)
    return predicted


@kernel
def onto_ball(w, inverse, radius, system, start, slope):
    """Newton's method for the mu with |(I + mu P)^-1 w| = radius."""
    dim, mu, length = len(w), 0.0, np.sqrt(dot(w, w, len(w)))
    for a in range(dim):
        start[a] = w[a]
    while length > radius * (1 + 1e-11):
        find_gain(inverse, w, slope)
        if mu:
            solve(system, dim, slope)
        mu += (length / radius - 1) * length**2 / dot(w, slope, dim)
        for a in range(dim):
            for b in range(a + 1):
                system[a, b] = mu * inverse[a, b] + (a == b)
            w[a] = start[a]
        factorise(system, dim)
        solve(system, dim, w)
        length = np.sqrt(dot(w, w, dim))


@kernel
def onto_box(w, inverse, limit, system, start, push, sides, held):
    """The primal-dual active-set method. A side is -1, 1 or, for a free coordinate, 0."""
    dim, count = len(w), 0
    for a in range(dim):
        start[a], sides[a] = w[a], 0.0
    while True:
        changes = 0
        for a in range(dim):
            if not sides[a] and abs(w[a]) > limit:
                sides[a], changes = np.sign(w[a]), changes + 1
        for i in range(count):
            if push[i] * sides[held[i]] > 0:
                sides[held[i]], changes = 0.0, changes + 1
        if not changes:
            return
        count = 0
        for a in range(dim):
            w[a] = start[a]
            if sides[a]:
                held[count], push[count] = a, sides[a] * limit - start[a]
                for j in range(count + 1):
                    system[count, j] = inverse[a, held[j]]
                count += 1
        factorise(system, count)
        solve(system, count, push)
        for i in range(count):
            row, amount = inverse[held[i]], push[i]
            for a in range(dim):
                w[a] += amount * row[a]


@loop
def aflh_projected_ons(features, labels, zeta, gamma, eps, size, is_ball):
    rounds, dim = features.shape
    coef, inverse = np.zeros((AFLH_ROOM, dim)), np.zeros((AFLH_ROOM, dim, dim))
    weight, born, slot = np.zeros(AFLH_ROOM), np.zeros(AFLH_ROOM, np.int64), np.arange(AFLH_ROOM)
    system, held, work = np.zeros((dim, dim)), np.zeros(dim, np.int64), np.zeros((3, dim))
    predicted, live, gain, start, sides = np.zeros(rounds), 0, work[0], work[1], work[2]
    for t in range(rounds):
        coef[slot[live]], inverse[slot[live]] = 0.0, 0.0
        np.fill_diagonal(inverse[slot[live]], 1.0 / eps)
        live = admit(t + 1, True, weight, born, slot, live)
        for i in range(live):
            w, own = coef[slot[i]], inverse[slot[i]]
            score = dot(w, features[t], dim)
            predicted[t] += weight[i] * score
            weight[i] *= np.exp(-zeta * (score - labels[t]) ** 2)
            slope = 2.0 * (score - labels[t])
            shrink = slope / (1.0 + slope * slope * find_gain(own, features[t], gain))
            move(w, own, gain, -shrink / gamma, shrink * slope)
            if is_ball:
                onto_ball(w, own, size, system, start, gain)
            else:
                onto_box(w, own, size, system, start, gain, sides, held)
    return predicted


@kernel
def onto_simplex(p, matrix, target, system, sides, slope, held):
    """The same method for p'Ap / 2 - target.p, from the assets that p holds."""
    dim = len(p)
    for a in range(dim):
        slope[a] = 0.0
    while True:
        count = 0
        for a in range(dim):
            if p[a] > 0 or slope[a] < 0:
                held[count], sides[0, count], sides[1, count] = a, target[a], 1.0
                for j in range(count + 1):
                    system[count, j] = matrix[a, held[j]]
                count += 1
        factorise(system, count)
        solve(system, count, sides[0])
        solve(system, count, sides[1])
        excess, rate = -1.0, 0.0
        for i in range(count):
            excess, rate = excess + sides[0, i], rate + sides[1, i]
        level = excess / rate
        for a in range(dim):
            p[a], slope[a] = 0.0, level - target[a]
        for i in range(count):
            row = matrix[held[i]]
            p[held[i]] = share = sides[0, i] - level * sides[1, i]
            for a in range(dim):
                slope[a] += share * row[a]
        for i in range(count):
            slope[held[i]] = 0.0
        wrong = 0
        for a in range(dim):
            wrong += p[a] < 0 or slope[a] < 0
        if not wrong:
            return


@loop
def aflh_portfolio(relatives, beta, delta):
    rounds, dim = relatives.shape
    shares, targets = np.zeros((AFLH_ROOM, dim)), np.zeros((AFLH_ROOM, dim))
    weight, born, slot = np.zeros(AFLH_ROOM), np.zeros(AFLH_ROOM, np.int64), np.arange(AFLH_ROOM)
    matrices, played, live = np.zeros((AFLH_ROOM, dim, dim)), np.zeros((rounds, dim)), 0
    system, held, work = np.zeros((dim, dim)), np.zeros(dim, np.int64), np.zeros((3, dim))
    for t in range(rounds):
        shares[slot[live]], targets[slot[live]], matrices[slot[live]] = 1 / dim, 1 / dim, 0.0
        np.fill_diagonal(matrices[slot[live]], 1.0)
        live = admit(t + 1, True, weight, born, slot, live)
        for i in range(live):
            p, target, matrix = shares[slot[i]], targets[slot[i]], matrices[slot[i]]
            wealth = dot(p, relatives[t], dim)
            for a in range(dim):
                played[t, a] += weight[i] * p[a]
            weight[i] *= wealth
            move(target, matrix, relatives[t], delta * (1 + 1 / beta) / wealth, -1 / wealth**2)
            onto_simplex(p, matrix, target, system, work[:2], work[2], held)
    return played
