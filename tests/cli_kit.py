"""One small file, before and after kfix."""

from kit import module_text

SLOW = module_text(
    """
    @njit
    def f(n):
        x = np.ones((n, 3))
        for i in range(1, n):
            x[i] += x[i - 1]
        return x
    """
)
FIXED = SLOW.replace("x[i] += x[i - 1]", "for k in range(3):\n            x[i, k] += x[i - 1, k]")
