"""The engine, compiled for AVX2 with FMA."""

include "engine.pxi"
