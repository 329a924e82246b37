"""Everyday work in NumPy and SciPy, without end."""

import numpy
from scipy import fft, integrate, linalg, ndimage, optimize, sparse, spatial, stats

from harness import pause

MATRIX = numpy.random.default_rng(1).random((120, 120))
JOBS = [
    lambda: numpy.sort(MATRIX @ MATRIX),
    lambda: linalg.svd(MATRIX[:60, :60]),
    lambda: fft.fft2(MATRIX),
    lambda: ndimage.gaussian_filter(MATRIX, 3),
    lambda: sparse.csr_matrix(MATRIX) ** 2,
    lambda: spatial.KDTree(MATRIX[:, :3]).query(MATRIX[:, 3:6]),
    lambda: integrate.quad(lambda x: stats.norm.pdf(x), 0, 1),
    lambda: optimize.minimize(optimize.rosen, [0, 0], method="L-BFGS-B"),
]

pause()
while True:
    for job in JOBS:
        job()
