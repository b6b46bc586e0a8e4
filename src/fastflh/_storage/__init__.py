"""Checkpoints and pickles. Whatever a release has written, every later release must read.

Both hold the same description of a model (`description`): its public name, its settings and its
state. A checkpoint spells that out as data (`checkpoint`), in a checked envelope (`envelope`).
"""
