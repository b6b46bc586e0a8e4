"""The code with vectors, compiled for AVX-512."""

include "simd/module.pxi"
