"""What the CPU that Numba compiles for can do, and the kernel shapes that follow from it."""

from numba import config
from numba.core.codegen import get_host_cpu_features

_FEATURES = set((get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(","))
_AVX512 = "+avx512bw" in _FEATURES
HAS_AVX2 = {"+avx2", "+fma"} <= _FEATURES  # the integer filters need it

REGISTER = 16 if _AVX512 else 8 if HAS_AVX2 else 4  # 32-bit words in a vector register
LANES = 2 * REGISTER  # rows scored together
TILE = 8 if _AVX512 else 4  # centers scored together: LANES x TILE sums fill half of the registers

HAS_VNNI = HAS_AVX2 and ("+avx512vnni" if _AVX512 else "+avxvnni") in _FEATURES  # byte products summed in 32 bits
