"""The engine, compiled for AVX-512."""

include "engine.pxi"
