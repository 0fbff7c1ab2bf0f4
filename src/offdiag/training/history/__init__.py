"""A training run, epoch by epoch: its log, its curves and what they show."""
