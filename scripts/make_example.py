"""Write the bundled example: out-of-fold predictions on scikit-learn's digits.

The images are the Optical Recognition of Handwritten Digits data of E. Alpaydin and C. Kaynak
(UCI Machine Learning Repository, CC BY 4.0). A row's id is its position in `load_digits()`.
"""

from pathlib import Path

import polars as pl
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

EXAMPLE = Path(__file__).parents[1] / "src" / "offdiag" / "data" / "digits.csv"

pixels, actual = load_digits(return_X_y=True)
model = LogisticRegression(max_iter=1000)
probabilities = cross_val_predict(model, pixels / 16, actual, cv=5, method="predict_proba")
labels = {"id": range(len(actual)), "actual": actual, "predicted": probabilities.argmax(axis=1)}
scores = {f"p_{digit}": column.round(5) for digit, column in enumerate(probabilities.T)}
pl.DataFrame(labels | scores).write_csv(EXAMPLE, float_scientific=False)
