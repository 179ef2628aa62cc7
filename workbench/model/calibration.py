"""Making probabilities as confident as they deserve to be (Guo et al. 2017; Platt 1999 for two classes)."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from workbench.api.losses import row_losses

FLOORS = (1e-6, 1e-3, 2e-2)  # forests and neighbours give exact zeros, which no power can lift
EVIDENCE = 4.0  # the gain in log likelihood below which a calibration may be fitting noise
MOST_VALUES = 100_000


@dataclass(frozen=True)
class Calibration:
    """Probabilities become proportional to (p + floor) ** power, with `shift` on the last one's logarithm.

    Values are multiplied by `scale`.
    """

    floor: float = 0.0
    power: float = 1.0
    shift: float = 0.0
    scale: float = 1.0

    def apply(self, predictions: np.ndarray) -> np.ndarray:
        if self == Calibration():
            return predictions
        if predictions.shape[1] == 1:
            return self.scale * predictions
        logits = self.power * np.log(predictions + self.floor)
        logits[:, -1] += self.shift
        return softmax(logits)


def softmax(logits: np.ndarray) -> np.ndarray:
    # With classes along the first axis, numpy reduces over few of them several times faster.
    by_class = np.array(logits.T, order="C")
    by_class = np.exp(by_class - by_class.max(axis=0))
    return np.ascontiguousarray((by_class / by_class.sum(axis=0)).T)


def calibrate(loss: str, y: np.ndarray, predictions: np.ndarray, *, always: bool = False) -> Calibration:
    """The calibration for these held-out predictions. Unless `always`, it must clearly beat none."""
    if loss != "log_loss":
        return _unbiased(y, predictions[:, 0]) if loss == "squared_error" else Calibration()
    step = predictions.size // MOST_VALUES + 1
    y, predictions = y[::step], predictions[::step].astype(float)
    floors = FLOORS if predictions.min() < FLOORS[0] else FLOORS[:1]
    least, best = min((_fit(y, predictions, floor) for floor in floors), key=lambda fit: fit[0])
    gain = row_losses("log_loss", y, predictions).sum() - least * len(y)
    return best if always or gain > EVIDENCE else Calibration()


def _unbiased(y: np.ndarray, values: np.ndarray) -> Calibration:
    """Only for values that are clearly too low on average, as those fitted on logarithms are."""
    errors = y - values
    if errors.mean() <= 2 * errors.std() / np.sqrt(len(y)) or values.min() < 0 or not values.any():
        return Calibration()
    return Calibration(scale=float(y.mean() / values.mean()))


def _fit(y: np.ndarray, predictions: np.ndarray, floor: float) -> tuple[float, Calibration]:
    logs = np.log(predictions + floor)
    truth = np.eye(predictions.shape[1])[y]

    def objective(point: np.ndarray) -> tuple[float, list[float]]:
        calibrated = Calibration(floor, point[0], point[1]).apply(predictions)
        errors = (calibrated - truth) / len(y)
        return row_losses("log_loss", y, calibrated).mean(), [np.vdot(errors, logs), errors[:, -1].sum()]

    shifts = (-10, 10) if predictions.shape[1] == 2 else (0, 0)
    found = minimize(objective, [1, 0], jac=True, method="L-BFGS-B", bounds=[(0.02, 20), shifts], tol=1e-6)
    return found.fun, Calibration(floor, *map(float, found.x))
