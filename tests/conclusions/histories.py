"""Simulated training runs, and whether `read_history` concludes what is true of them."""

import numpy as np

import offdiag as od

FAULTS = {"overfitting", "got_worse", "memorising", "diverged"}


def codes(**series):
    return {finding.code for finding in od.read_history(series).findings}


def warnings(**series):
    return {each.code for each in od.read_history(series).findings if each.level == "warning"}


def timeline(rng, shortest=20, longest=120):
    return np.linspace(0, 1, rng.integers(shortest, longest))


def noise(rng, time, spread, memory=0.0):
    """Autoregressive noise: `memory` is the correlation of one epoch with the next."""
    values = rng.normal(0, spread, len(time))
    for at in range(1, len(time)):
        values[at] = memory * values[at - 1] + np.sqrt(1 - memory**2) * values[at]
    return values


def settling(rng, time, floor):
    return floor + np.exp(-rng.uniform(10, 20) * time)


def spikes(rng, time):
    return (rng.random(len(time)) < 0.2) * rng.exponential(0.4, len(time))


def a_steady_rise_is_overfitting(rng):
    """Validation loss turns and climbs by 0.3, with noise of 0.015: `overfitting`"""
    time = timeline(rng)
    val_loss = settling(rng, time, 0.4) + 0.3 * time + noise(rng, time, 0.015)
    return "overfitting" in codes(loss=settling(rng, time, 0.05), val_loss=val_loss)


def a_late_rise_shows_through_wander(rng):
    """Validation loss wanders, then climbs by 0.3 in the last third: `overfitting`"""
    time = timeline(rng)
    rise = 0.9 * (time - 2 / 3).clip(0)
    val_loss = settling(rng, time, 0.4) + rise + noise(rng, time, 0.02, memory=0.7)
    return "overfitting" in codes(loss=settling(rng, time, 0.05), val_loss=val_loss)


def a_short_fine_tuning_overfits(rng):
    """Validation loss climbs by 15% an epoch from the second of 4 to 10: `overfitting`"""
    epochs = np.arange(rng.integers(4, 11))
    val_loss = 0.4 * 1.15 ** abs(epochs - 1) + noise(rng, epochs, 0.008)
    return "overfitting" in codes(loss=0.5 * 0.6**epochs, val_loss=val_loss)


def a_level_loss_is_sound(rng):
    """Validation loss levels off, with independent noise of 5%: `no_overfitting`"""
    time = timeline(rng)
    loss = settling(rng, time, 0.4)
    return "no_overfitting" in codes(loss=loss, val_loss=loss + 0.03 + noise(rng, time, 0.02))


def wander_is_not_overfitting(rng):
    """Validation loss levels off and wanders, with a correlation of 0.5 to 0.9: no fault"""
    time = timeline(rng)
    loss = settling(rng, time, 0.4)
    wander = noise(rng, time, 0.025, memory=rng.uniform(0.5, 0.9))
    return not FAULTS & codes(loss=loss - 0.05 * time, val_loss=loss + wander)


def spikes_are_no_fault(rng):
    """Validation loss falls, but spikes in one epoch of five: no fault, and not `stalled`"""
    time = timeline(rng, 8, 40)
    loss = np.exp(-2 * time)
    return not {*FAULTS, "stalled"} & codes(loss=loss, val_loss=loss + spikes(rng, time))


def both_rising_got_worse(rng):
    """Both losses turn and climb by half: `got_worse`, not `overfitting`"""
    time = timeline(rng)
    loss = settling(rng, time, 0.5) + 0.5 * (time - 0.5).clip(0)
    series = {name: loss + noise(rng, time, 0.01) for name in ("loss", "val_loss")}
    return FAULTS & codes(**series) == {"got_worse"}


def an_exploding_loss_diverged(rng):
    """Training loss grows tenfold or more in the last quarter: `diverged`"""
    time = timeline(rng)
    loss = settling(rng, time, 0.3) * np.exp(rng.uniform(12, 40) * (time - 0.75).clip(0))
    return "diverged" in codes(loss=loss * np.exp(noise(rng, time, 0.1)), val_loss=loss)


def a_noisy_training_loss_has_not_diverged(rng):
    """Training loss is logged for single batches, with noise of 50%: no fault"""
    time = timeline(rng, 20, 400)
    loss = settling(rng, time, 0.2)
    return not FAULTS & codes(loss=loss * np.exp(noise(rng, time, 0.5)), val_loss=loss)


def random_labels_are_memorised(rng):
    """Training loss falls to nothing, and validation loss never moves: `memorising`"""
    time = timeline(rng)
    return "memorising" in codes(loss=2.3 * 0.02**time, val_loss=2.3 + noise(rng, time, 0.03))


def a_gap_is_named(rng):
    """Both losses fall, to 0.1 in training and 0.5 in validation: `wide_gap`, not `memorising`"""
    time = timeline(rng, 5)
    val_loss = settling(rng, time, 0.5) + noise(rng, time, 0.01)
    found = codes(loss=settling(rng, time, 0.1), val_loss=val_loss)
    return "wide_gap" in found and not {"memorising", "no_overfitting"} & found


def a_small_gap_is_not_wide(rng):
    """Both losses fall, to 0.01 in training and 0.05 in validation: no `wide_gap`"""
    time = timeline(rng, 5)
    val_loss = settling(rng, time, 0.05) + spikes(rng, time) * (time == 1)
    return "wide_gap" not in codes(loss=settling(rng, time, 0.01), val_loss=val_loss)


def a_dead_run_has_stalled(rng):
    """Neither loss ever moves, beyond noise of 2%: `stalled`, as a warning"""
    time = timeline(rng, 6)
    return "stalled" in warnings(**{n: 0.7 + noise(rng, time, 0.014) for n in ("loss", "val_loss")})


def a_plateau_has_stalled(rng):
    """Validation loss is level after the first third, with noise of 2%: `stalled`, as a note"""
    time = timeline(rng)
    loss = 0.4 + (1 - 3 * time).clip(0) ** 2
    series = {"loss": loss, "val_loss": loss + noise(rng, time, 0.008)}
    return "stalled" in codes(**series) - warnings(**series)


def a_plateau_is_not_improving(rng):
    """Validation loss is level for the second half, and wanders: not `still_improving`"""
    time = timeline(rng)
    loss = settling(rng, time, 0.4)
    return "still_improving" not in codes(loss=loss, val_loss=loss + noise(rng, time, 0.02, 0.7))


def a_falling_loss_is_improving(rng):
    """Validation loss falls by a third at an even pace, with noise of 1%: `still_improving`"""
    time = timeline(rng)
    loss = 0.9 - 0.3 * time
    return "still_improving" in codes(loss=loss, val_loss=loss + noise(rng, time, 0.007))


def one_bad_last_epoch_is_too_short(rng):
    """Of 3 to 8 epochs, only the last is worse: `too_few_epochs`"""
    time = timeline(rng, 3, 9)
    loss = 0.8 - 0.2 * time
    val_loss = loss + noise(rng, time, 0.003) + rng.uniform(0.2, 0.3) * (time == 1)
    return "too_few_epochs" in codes(loss=loss, val_loss=val_loss)


def a_short_run_that_falls_is_judged(rng):
    """Each of 3 to 8 epochs is better than the last: `no_overfitting`, not `too_few_epochs`"""
    time = timeline(rng, 3, 9)
    loss = 0.8 - 0.4 * time
    found = codes(loss=loss, val_loss=loss + noise(rng, time, 0.01))
    return "no_overfitting" in found and "too_few_epochs" not in found


def a_late_validation_is_set_apart(rng):
    """The best values follow the last training: `validated_after_training`, and not the best"""
    loss = list(np.exp(-timeline(rng, 3, 30)))
    history = od.read_history({"loss": [*loss, None], "val_loss": [*loss, rng.uniform(0, 0.3)]})
    is_told = history.findings[-1].code == "validated_after_training"
    return is_told and history.best_loss_epoch == len(loss) - 1


def sparse_logging_is_still_training(rng):
    """Training is logged at every second to fifth epoch: no `validated_after_training`"""
    loss, every = np.exp(-timeline(rng, 6, 30)), rng.integers(2, 6)
    logged = [value if at % every == 0 else None for at, value in enumerate(loss)]
    return od.read_history({"loss": logged, "val_loss": loss}).best_loss_epoch == len(loss) - 1


def harmful_training_is_named(rng):
    """The model is validated before training too: `better_before_training` just if it was"""
    loss, before = list(0.5 + np.exp(-timeline(rng, 3, 30))), rng.choice([0.4, 2.0])
    found = codes(loss=[None, *loss], val_loss=[before, *loss])
    return ("better_before_training" in found) == (before < 1)


def validation_is_missed_only_if_absent(rng):
    """Half of the logs have no validation values: `no_validation` for just those"""
    loss, is_validated = settling(rng, timeline(rng, 1, 30), 0.1), rng.random() < 0.5
    series = {"loss": loss} | ({"val_loss": loss} if is_validated else {})
    return ("no_validation" in codes(**series)) != is_validated


SITUATIONS = [
    (a_steady_rise_is_overfitting, 0.97),
    (a_late_rise_shows_through_wander, 0.95),
    (a_short_fine_tuning_overfits, 0.97),
    (a_level_loss_is_sound, 0.97),
    (wander_is_not_overfitting, 0.92),
    (spikes_are_no_fault, 0.95),
    (both_rising_got_worse, 0.97),
    (an_exploding_loss_diverged, 0.99),
    (a_noisy_training_loss_has_not_diverged, 0.98),
    (random_labels_are_memorised, 0.95),
    (a_gap_is_named, 0.97),
    (a_small_gap_is_not_wide, 0.99),
    (a_dead_run_has_stalled, 0.9),
    (a_plateau_has_stalled, 0.9),
    (a_plateau_is_not_improving, 0.95),
    (a_falling_loss_is_improving, 0.95),
    (one_bad_last_epoch_is_too_short, 0.99),
    (a_short_run_that_falls_is_judged, 0.99),
    (a_late_validation_is_set_apart, 0.99),
    (sparse_logging_is_still_training, 0.99),
    (harmful_training_is_named, 0.99),
    (validation_is_missed_only_if_absent, 0.99),
]
