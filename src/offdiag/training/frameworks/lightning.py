"""A callback for Lightning."""

import sys
from collections.abc import Mapping
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

from offdiag.api.evaluation import Evaluation
from offdiag.errors import InputError
from offdiag.training.accumulator import Accumulator, MeanLoss
from offdiag.training.batches import KINDS, size_of
from offdiag.training.distributed import (
    distributed_sampler,
    from_all_ranks,
    in_known_order,
    refuse_dropping,
    unknown_order_error,
)
from offdiag.training.history.history import History

_ARGUMENTS = ("actual", "predicted", *KINDS, "weights", "ids", "loss")


def lightning_callback(history: History, **options: object) -> Any:
    """Make a Lightning callback that adds each epoch to a history, and then the test result.

    `validation_step` and `test_step` return the arguments of `Accumulator.update` as a dict. So may
    `training_step`, or just its loss. Of several loaders, the first is followed.

    Args:
        history: The history to add to.
        options: Arguments for `Accumulator`.

    >>> import lightning, torch, offdiag as od
    >>> class Model(lightning.LightningModule):
    ...     def test_step(self, batch):
    ...         return {"actual": batch[1], "logits": batch[0]}
    >>> history = od.History()
    >>> trainer = lightning.Trainer(
    ...     callbacks=[od.lightning_callback(history)], logger=False, enable_progress_bar=False
    ... )
    >>> loader = torch.utils.data.DataLoader(list(zip(torch.eye(2), [0, 0])), batch_size=2)
    >>> _ = trainer.test(Model(), loader, verbose=False)
    >>> history.test.accuracy.value
    0.5
    """
    recorder = _Recorder(history, options)
    return _lightning().callbacks.LambdaCallback(
        on_train_epoch_start=partial(recorder.start, "train"),
        on_train_batch_end=recorder.add_training_batch,
        on_train_epoch_end=recorder.finish_training,
        on_validation_epoch_start=partial(recorder.start, "val"),
        on_validation_batch_end=partial(recorder.add_batch, "val"),
        on_validation_epoch_end=recorder.finish_validation,
        on_test_epoch_start=partial(recorder.start, "test"),
        on_test_batch_end=partial(recorder.add_batch, "test"),
        on_test_epoch_end=recorder.finish_test,
    )


def _lightning() -> ModuleType:
    """Import Lightning under the name that the user has, since its two packages do not mix."""
    older = "pytorch_lightning" in sys.modules and "lightning.pytorch" not in sys.modules
    return import_module("pytorch_lightning" if older else "lightning.pytorch")


class _Recorder:
    """The callback's hooks, with an accumulator for each of "train", "val" and "test"."""

    def __init__(self, history: History, options: dict[str, Any]) -> None:
        self._history, self._options = history, options
        self._stages = {"train": Accumulator(**options)}  # Refuses bad options at once.
        self._loss, self._has_labels = MeanLoss(), False

    def start(self, stage: str, trainer: Any, module: object) -> None:
        options = self._options
        if stage == "train":
            self._loss, self._has_labels = MeanLoss(), False
        if stage != "test":  # Only the test's rows can be looked at afterwards.
            scored = stage == "val" and options.get("keep", "counts") != "counts"
            options = options | {"keep": "scores" if scored else "counts", "worst": 0}
        loaders = getattr(
            trainer, "train_dataloader" if stage == "train" else f"{stage}_dataloaders"
        )
        if isinstance(loaders, list | tuple | Mapping) and loaders:
            loaders = next(iter(loaders.values() if isinstance(loaders, Mapping) else loaders))
        accumulator = Accumulator(sampler=distributed_sampler(loaders), **options)
        if stage != "train":
            refuse_dropping(loaders)
        if accumulator._settings.keeps_rows and not in_known_order(loaders):
            raise unknown_order_error()
        self._stages[stage] = accumulator

    def add_batch(
        self,
        stage: str,
        trainer: Any,
        module: object,
        outputs: Any,
        batch: object,
        index: int,
        loader: int = 0,
        dataloader_idx: int = 0,
    ) -> None:
        if loader or dataloader_idx:
            return
        if not isinstance(outputs, Mapping) or "actual" not in outputs:
            raise InputError(
                f"{'test' if stage == 'test' else 'validation'}_step must return a dict such as "
                "{'actual': y, 'logits': z, 'loss': loss}."
            )
        self._stages[stage].update(**{key: outputs[key] for key in _ARGUMENTS if key in outputs})

    def add_training_batch(
        self, trainer: Any, module: object, outputs: Any, batch: object, index: int
    ) -> None:
        if not outputs:
            return
        if "actual" in outputs:
            self._has_labels, size = True, size_of(outputs["actual"])
            self.add_batch("train", trainer, module, {**outputs, "loss": None}, batch, index)
        else:
            size = _lightning().utilities.data.extract_batch_size(batch)
        if "loss" in outputs:  # Lightning has divided it among the batches of one step.
            self._loss += MeanLoss.of(outputs["loss"] * trainer.accumulate_grad_batches, size, size)

    def finish_training(self, trainer: Any, module: object) -> None:
        loss = sum(from_all_ranks(lambda: self._loss), MeanLoss()).value
        train = self._result("train") if self._has_labels else None
        if train is not None or loss is not None:
            self._history.add(epoch=trainer.current_epoch, train=train, loss=loss)

    def finish_validation(self, trainer: Any, module: object) -> None:
        if trainer.state.fn == "fit" and not trainer.sanity_checking:
            self._history.add(epoch=trainer.current_epoch, validation=self._result("val"))

    def finish_test(self, trainer: Any, module: object) -> None:
        self._history.test = self._result("test")

    def _result(self, stage: str) -> Evaluation:
        # Lightning pads only through a DistributedSampler, and any such was given at the start.
        return self._stages[stage].gathered(padded=False).evaluate()
