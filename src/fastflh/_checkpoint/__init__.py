"""Checkpoints and pickles. Whatever a release has written, every later release must read.

Both hold the same description of a model: its public name, its settings and its state. A checkpoint
spells that out as data (`codec`), in a checked `envelope`. Old states pass through `migrations`.
"""
