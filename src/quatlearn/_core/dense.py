"""Products of small matrices of singles whose rows are WIDTH long.

BLAS would cost more in calls than these take, and its sums may depend on the number of threads.
"""

import numpy as np

from quatlearn._core.checks import Array
from quatlearn._core.compiling import shared
from quatlearn._core.simd import SINGLE_LANES, fma, load, splat_singles, store

WIDTH = 4 * SINGLE_LANES


@shared
def multiply(left: Array, is_transposed: bool, right: Array, depth: int, out: Array) -> None:
    """out = left @ right[:depth], or with `left` transposed. It and `out` are padded to a multiple of four rows."""
    down, across = (1, left.shape[1]) if is_transposed else (left.shape[1], 1)
    for top in range(0, len(out), 4):
        a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = c0 = c1 = c2 = c3 = d0 = d1 = d2 = d3 = splat_singles(0.0)
        for k in range(depth):
            r0, r1 = load(right, (k, 0)), load(right, (k, SINGLE_LANES))
            r2, r3 = load(right, (k, 2 * SINGLE_LANES)), load(right, (k, 3 * SINGLE_LANES))
            at = top * down + k * across
            a, b = splat_singles(left[0, np.uintp(at)]), splat_singles(left[0, np.uintp(at + down)])
            c, d = splat_singles(left[0, np.uintp(at + 2 * down)]), splat_singles(left[0, np.uintp(at + 3 * down)])
            a0, a1, a2, a3 = fma(a, r0, a0), fma(a, r1, a1), fma(a, r2, a2), fma(a, r3, a3)
            b0, b1, b2, b3 = fma(b, r0, b0), fma(b, r1, b1), fma(b, r2, b2), fma(b, r3, b3)
            c0, c1, c2, c3 = fma(c, r0, c0), fma(c, r1, c1), fma(c, r2, c2), fma(c, r3, c3)
            d0, d1, d2, d3 = fma(d, r0, d0), fma(d, r1, d1), fma(d, r2, d2), fma(d, r3, d3)
        for index, sums in enumerate((a0, a1, a2, a3, b0, b1, b2, b3, c0, c1, c2, c3, d0, d1, d2, d3)):
            store(out, (top + index // 4, index % 4 * SINGLE_LANES), sums)
