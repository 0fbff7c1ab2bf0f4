"""A lock that opens for its owner's face: choose its threshold from what each mistake costs.

The 8s stand in for the owner, and all other digits for strangers.

python examples/face_lock.py [mnist.npz]
"""

import numpy as np
from digits import load
from sklearn.linear_model import LogisticRegression

import offdiag as od

# Letting a stranger in (a false positive) is as bad as making the owner try again 20 times.
COSTS = {"fp": 20, "fn": 1}

images, digits, _, _ = load()
faces = images.reshape(len(images), -1) / 255
person = np.where(digits == 8, "owner", "stranger")
train, validation, test = od.split(person, validation=0.25, test=0.25)
model = LogisticRegression(max_iter=500).fit(faces[train], person[train])


def evaluated(rows):
    chances = model.predict_proba(faces[rows])[:, list(model.classes_).index("owner")]
    return od.evaluate(person[rows], probabilities=chances, positive="owner", ids=rows, costs=COSTS)


chosen = evaluated(validation).choose_threshold()
usual = evaluated(test)
locked = usual.at_threshold(chosen.threshold)
assert od.check_held_out(locked, trained_on=train, tuned_on=chosen)

locked.show()
print(
    f"\nAn attempt costs {usual.cost:.3f} at 0.5, and {locked.cost:.3f} at {chosen.threshold:.3f}."
)
