"""Is this digit a 5? High accuracy means little where nine digits in ten are not.

python examples/five_detector.py [mnist.npz]
"""

from digits import load
from sklearn.linear_model import SGDClassifier

import offdiag as od

images, digits, _, _ = load()
pixels = images.reshape(len(images), -1)

model = SGDClassifier(random_state=42)
ev = od.cross_validate(model, pixels, digits == 5, cv=3, names={False: "not 5", True: "5"})
ev.show()

print(f"\nMatrix: {ev.matrix.tolist()}")
print(f"The model: accuracy {ev.accuracy:.1%}, recall {ev.recall['5']:.1%}", end="")
print(f", precision {ev.precision['5']:.1%}")
print(f"Never saying 5: accuracy {ev.dummy.accuracy:.1%}, recall {ev.dummy.recall['5']:.1%}")
