"""The engine, compiled for any CPU."""

include "engine.pxi"
