"""The code with vectors, compiled for AVX2 with FMA."""

include "simd/module.pxi"
