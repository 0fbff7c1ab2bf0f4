"""A callback for Keras 3."""

from collections.abc import Iterator
from typing import Any

from offdiag.errors import InputError
from offdiag.training.accumulator import Accumulator
from offdiag.training.history import History
from offdiag.training.log_columns import Logged, curves_of
from offdiag.training.pytorch import Outputs, check_outputs


def keras_callback(
    history: History,
    validation_data: Any = None,
    *,
    outputs: Outputs = "probabilities",
    **options: Any,
) -> Any:
    """A callback that adds each epoch to the history, counting from 1 as the progress bar does.

    Args:
        validation_data: As for `fit`: `(x, y)`, or batches of them. The model then predicts it
            after each epoch, which gives the history that epoch's matrix.
        outputs: What the model gives, if not probabilities.
        options: As for `Accumulator`.
    """
    import keras

    check_outputs(outputs)
    accumulator = Accumulator(**options)

    def record(epoch: int, logs: dict[str, Any]) -> None:
        validation = None
        if validation_data is not None:
            accumulator.reset()
            for actual, output, weights in _predictions(callback.model, validation_data):
                accumulator.update(actual, **{outputs: output}, weights=weights)
            validation = accumulator.evaluate()
        scalars = {name: [float(v)] for name, v in logs.items() if not getattr(v, "ndim", 0)}
        found = curves_of(Logged("The model's logs", scalars)).series
        values: dict[str, Any] = {
            name: points[0] for name, points in found.items() if "[" not in name
        }
        history.add(epoch=epoch + 1, validation=validation, **values)

    callback = keras.callbacks.LambdaCallback(on_epoch_end=record)
    return callback


def _predictions(model: Any, data: Any) -> Iterator[tuple[Any, Any, Any]]:
    """Labels, output and weights, a batch at a time, so that a shuffling source stays paired."""
    import keras

    if isinstance(data, tuple):
        x, y, weights = keras.utils.unpack_x_y_sample_weight(data)
        yield y, model.predict(x, verbose=0), weights
        return
    if isinstance(data, Iterator):
        raise InputError(
            "validation_data is read after every epoch, so it cannot be a generator. "
            "Pass (x, y), a dataset or a DataLoader."
        )
    indexed = isinstance(data, keras.utils.PyDataset)
    for batch in map(data.__getitem__, range(len(data))) if indexed else data:
        x, y, weights = keras.utils.unpack_x_y_sample_weight(batch)
        yield y, model.predict_on_batch(x), weights
