"""The algorithms as a skilled user would write them: plain loops, compiled by numba.

They keep linear weights and an explicit inverse, so they are right only on well-scaled data.
"""

import numpy as np
from numba import njit

AFLH_ROOM = 128


@njit(fastmath=True, error_model="numpy", _nrt=False)
def admit(t, prune, weight, born, slot, live):
    """Add expert t, drop the one that has expired, and normalise. Return the live count."""
    total = 0.0
    for i in range(live):
        total += weight[i]
    weight[live], born[live] = total / (t - 1) if t > 1 else 1.0, t
    total += weight[live]
    live += 1
    if prune:
        for i in range(live - 1, -1, -1):
            if t > born[i] + 4 * (born[i] & -born[i]) + 1:
                live -= 1
                weight[i], born[i] = weight[live], born[live]
                slot[i], slot[live] = slot[live], slot[i]
                total = 0.0
                for k in range(live):
                    total += weight[k]
                break
    scale = 1.0 / total
    for i in range(live):
        weight[i] *= scale
    return live


@njit(fastmath=True, error_model="numpy")
def flh_ogd(targets, zeta, prune):
    """Track `targets` under the squared distance, with running means for experts."""
    rounds, dim = targets.shape
    room = AFLH_ROOM if prune else rounds
    point, weight = np.zeros((room, dim)), np.zeros(room)
    born, slot, live = np.zeros(room, np.int64), np.arange(room), 0
    played = np.zeros((rounds, dim))
    for t in range(1, rounds + 1):
        point[slot[live]] = 0.0
        live = admit(t, prune, weight, born, slot, live)
        for i in range(live):
            k, share, step, loss = slot[i], weight[i], 1.0 / (t - born[i] + 1), 0.0
            for j in range(dim):
                played[t - 1, j] += share * point[k, j]
                miss = point[k, j] - targets[t - 1, j]
                loss += miss * miss
                point[k, j] -= step * miss
            weight[i] *= np.exp(-zeta * loss)
    return played


@njit(fastmath=True, error_model="numpy")
def flh_ons(features, labels, zeta, gamma, eps, prune):
    """Regress under the squared error, with unconstrained ONS experts."""
    rounds, dim = features.shape
    room = AFLH_ROOM if prune else rounds
    coef, inverse, weight = np.zeros((room, dim)), np.zeros((room, dim, dim)), np.zeros(room)
    born, slot, live = np.zeros(room, np.int64), np.arange(room), 0
    predicted, gain = np.zeros(rounds), np.zeros(dim)
    for t in range(1, rounds + 1):
        coef[slot[live]] = 0.0
        inverse[slot[live]] = 0.0
        for a in range(dim):
            inverse[slot[live], a, a] = 1.0 / eps
        live = admit(t, prune, weight, born, slot, live)
        x = features[t - 1]
        for i in range(live):
            k, score, leverage = slot[i], 0.0, 0.0
            for a in range(dim):
                total = 0.0
                for b in range(dim):
                    total += inverse[k, a, b] * x[b]
                gain[a] = total
                leverage += total * x[a]
                score += coef[k, a] * x[a]
            predicted[t - 1] += weight[i] * score
            miss = score - labels[t - 1]
            weight[i] *= np.exp(-zeta * miss * miss)
            slope = 2.0 * miss
            shrink = slope / (1.0 + slope * slope * leverage)
            for a in range(dim):
                coef[k, a] -= gain[a] * shrink / gamma
                factor = gain[a] * shrink * slope
                for b in range(dim):
                    inverse[k, a, b] -= factor * gain[b]
    return predicted


@njit(fastmath=True, error_model="numpy")
def rls(features, labels):
    """Recursive least squares from the identity, without forgetting."""
    rounds, dim = features.shape
    coef, inverse = np.zeros(dim), np.eye(dim)
    predicted, gain = np.zeros(rounds), np.zeros(dim)
    for t in range(rounds):
        x, score, leverage = features[t], 0.0, 0.0
        for a in range(dim):
            total = 0.0
            for b in range(dim):
                total += inverse[a, b] * x[b]
            gain[a] = total
            leverage += total * x[a]
            score += coef[a] * x[a]
        predicted[t] = score
        shrink = 1.0 / (1.0 + leverage)
        for a in range(dim):
            factor = gain[a] * shrink
            coef[a] += factor * (labels[t] - score)
            for b in range(dim):
                inverse[a, b] -= factor * gain[b]
    return predicted
