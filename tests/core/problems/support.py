import numpy as np

KITE = np.array([[1, 0], [0.8, 0.6], [-0.6, 0.8], [-0.2, -0.7], [0.1, 0.1]])


def agrees(found, failures, trials):
    """Whether an estimate fits a count of errors from independent trials."""
    spread = (found.log_error_high - found.log_error_low) / 3.92
    return abs(found.log_error - np.log(failures / trials)) < 4 * np.hypot(spread, failures**-0.5)
