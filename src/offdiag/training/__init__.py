"""From training to verdict: splits, cross-validation, accumulators, histories and adapters."""
