"""Immutable, checked settings that can build their part of the engine."""
