"""What users hold and call: evaluate, Evaluation and Comparison."""
