"""A small dense network in numpy, and optimisers to train it. All its parameters live in one flat array."""

from itertools import pairwise

import numpy as np

LOWEST_LOGIT = -25  # below the highest: subnormal numbers are very slow

Layers = list[tuple[np.ndarray, np.ndarray]]


def initial_parameters(sizes: list[int], generator: np.random.Generator) -> np.ndarray:
    parameters = np.zeros(sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes)), np.float32)
    for weights, biases in as_layers(parameters, sizes)[:-1]:  # the last layer starts at zero
        weights[:] = generator.normal(0, len(weights) ** -0.5, weights.shape)
        biases[:] = generator.normal(0, 0.2, biases.shape)
    return parameters


def as_layers(flat: np.ndarray, sizes: list[int]) -> Layers:
    """Each layer's weights and biases, as views of the flat array."""
    layers = []
    start = 0
    for inputs, outputs in pairwise(sizes):
        block = flat[start : start + (inputs + 1) * outputs].reshape(inputs + 1, outputs)
        layers.append((block[:-1], block[-1]))
        start += block.size
    return layers


def forward(layers: Layers, X: np.ndarray, masks: list[np.ndarray] | None = None) -> list[np.ndarray]:
    """The input and every layer's output. `masks` are dropout's, one for each hidden layer."""
    outputs = [X]
    for depth, (weights, biases) in enumerate(layers):
        output = outputs[-1] @ weights
        output += biases
        if depth < len(layers) - 1:
            np.maximum(output, 0, out=output)
            if masks:
                output *= masks[depth]
        outputs.append(output)
    return outputs


def backward(layers: Layers, outputs: list[np.ndarray], slope: np.ndarray, gradients: Layers, kept: float = 1) -> None:
    """Write the gradients, given the loss's slope at the last output. `kept` is the share that dropout keeps."""
    for depth in reversed(range(len(layers))):
        np.matmul(outputs[depth].T, slope, out=gradients[depth][0])
        slope.sum(axis=0, out=gradients[depth][1])
        if depth:
            slope = slope @ layers[depth][0].T
            slope *= outputs[depth] > 0
            if kept < 1:
                slope *= 1 / kept


def softmax(logits: np.ndarray, axis: int = -1, lowest: float | None = None) -> np.ndarray:
    gaps = logits - logits.max(axis=axis, keepdims=True)
    powers = np.exp(gaps if lowest is None else np.maximum(gaps, lowest))
    return powers / powers.sum(axis=axis, keepdims=True)


class Adam:
    """Loshchilov and Hutter 2019, "Decoupled weight decay regularization"."""

    def __init__(self, parameters: np.ndarray, decay: float) -> None:
        self.parameters = parameters
        self.decay = decay
        self.steps = 0
        self.gradient, self._mean, self._square = np.zeros((3, len(parameters)), np.float32)

    def step(self, rate: float) -> None:
        """Apply `gradient`, and use it up: working in place matters, as this takes as long as the layers do."""
        self.steps += 1
        self._make_step(rate)
        self.parameters -= self.gradient
        if self.steps % 8 == 0:
            self.parameters *= max(1 - rate * self.decay, 0) ** 8

    def _make_step(self, rate: float) -> None:
        work = self.gradient
        mean = self._mean
        square = self._square
        work += 1e-12  # or dead units' moments decay into subnormal numbers, which are very slow
        mean *= 0.9
        mean += work
        square *= 0.98
        square += np.square(work, out=work)
        np.divide(mean, np.sqrt(square, out=work), out=work)
        work *= rate * 0.1 / (1 - 0.9**self.steps) * ((1 - 0.98**self.steps) / 0.02) ** 0.5


class Muon(Adam):
    """A hidden layer's weights move equally far in all directions of their momentum (Jordan et al. 2024).

    A step takes several times as long as Adam's, and far fewer are needed.
    """

    def __init__(self, parameters: np.ndarray, decay: float, sizes: list[int]) -> None:
        super().__init__(parameters, decay)
        self._slopes, self._momenta = (
            [one for one, _ in as_layers(flat, sizes)[:-1]] for flat in (self.gradient, self._mean)
        )

    def _make_step(self, rate: float) -> None:
        ahead = [1.9 * slope + 0.81 * momentum for slope, momentum in zip(self._slopes, self._momenta, strict=True)]
        super()._make_step(rate)
        for step, direction in zip(self._slopes, ahead, strict=True):
            step[:] = 0.2 * rate * max(step.shape) ** 0.5 * _orthogonalised(direction)  # about as long as Adam's


def _orthogonalised(matrix: np.ndarray) -> np.ndarray:
    """The matrix with its singular values near 1, by Newton and Schulz's iteration."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (np.linalg.norm(matrix) + 1e-6)
    matrix += 1e-7  # or products of dead units' entries are subnormal numbers
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix
