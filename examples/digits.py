"""The examples' data: MNIST from an .npz in Keras's layout, or else scikit-learn's small digits."""

import sys

import numpy as np
from sklearn.datasets import load_digits

import offdiag as od


def load():
    """Training images and labels, then test images and labels. Pixels run from 0 to 255."""
    if len(sys.argv) > 1:
        with np.load(sys.argv[1]) as file:
            return [file[name] for name in ("x_train", "y_train", "x_test", "y_test")]
    digits = load_digits()
    images, labels = (digits.images * 255 / 16).astype(np.uint8), digits.target
    train, _, test = od.split(labels, validation=0)
    return images[train], labels[train], images[test], labels[test]
