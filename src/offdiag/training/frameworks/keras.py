"""A callback for Keras 3."""

from collections.abc import Iterator
from typing import Any

from offdiag.api.evaluation import Evaluation
from offdiag.errors import InputError, option
from offdiag.training.accumulator import Accumulator
from offdiag.training.distributed import refuse_dropping
from offdiag.training.frameworks.pytorch import Outputs, check_outputs
from offdiag.training.history.history import History
from offdiag.training.history.logs import Logged, curves_of


def keras_callback(
    history: History,
    validation_data: object = None,
    *,
    outputs: Outputs | None = None,
    **options: Any,
) -> Any:
    """Make a Keras callback that adds each epoch to a history, counting from 0 as Keras does.

    Args:
        history: The history to add to.
        validation_data: As for `fit`: `(x, y)`, or batches of them. The model then predicts it
            after each epoch, which gives the history that epoch's matrix.
        outputs: What the model gives. By default `logits` if its compiled loss has `from_logits`,
            and else `probabilities`.
        options: Arguments for `Accumulator`.

    >>> import keras, numpy as np, offdiag as od
    >>> x, y = np.eye(4), np.array([0, 0, 1, 1])
    >>> model = keras.Sequential([keras.layers.Dense(2, activation="softmax")])
    >>> model.compile(loss="sparse_categorical_crossentropy")
    >>> history = od.History()
    >>> _ = model.fit(x, y, epochs=2, verbose=0, callbacks=[od.keras_callback(history, (x, y))])
    >>> list(history.series["val_accuracy"])
    [0, 1]
    """
    import keras

    if outputs is not None:
        check_outputs(outputs)
    refuse_dropping(validation_data)
    accumulator = Accumulator(**options)

    def validated() -> Evaluation:
        accumulator.reset()
        role = outputs or _outputs_of(callback.model)
        for actual, output, weights in _predictions(callback.model, validation_data):
            try:
                accumulator.update(actual, **{role: output}, weights=weights)
            except InputError as error:
                if role != "probabilities" or role not in str(error):
                    raise
                raise InputError(
                    "If the model gives logits, use "
                    f"keras_callback(..., {option('outputs', 'logits')}). {error}"
                ) from None
        return accumulator.evaluate()

    def record(epoch: int, logs: dict[str, Any]) -> None:
        validation = None if validation_data is None else validated()
        scalars = {name: [float(v)] for name, v in logs.items() if not getattr(v, "ndim", 0)}
        series = curves_of(Logged("The model's logs", scalars)).series
        values: dict[str, Any] = {
            name: points[0] for name, points in series.items() if "[" not in name
        }
        history.add(epoch=epoch, validation=validation, **values)

    callback = keras.callbacks.LambdaCallback(on_epoch_end=record)
    return callback


def _outputs_of(model: Any) -> Outputs:
    """Tell what the model gives. After a softmax or sigmoid it is no logit, whatever the loss."""
    loss = model.loss[0] if isinstance(model.loss, list | tuple) and model.loss else model.loss
    settings = loss.get_config() if hasattr(loss, "get_config") else getattr(loss, "keywords", {})
    last = model.layers[-1] if model.layers else None
    ending = getattr(getattr(last, "activation", None), "__name__", type(last).__name__)
    squashed = ending.lower() in ("softmax", "sigmoid")
    return "logits" if settings.get("from_logits") and not squashed else "probabilities"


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
