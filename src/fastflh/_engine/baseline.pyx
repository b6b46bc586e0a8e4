"""The code with vectors, compiled for any CPU."""

include "simd/module.pxi"
