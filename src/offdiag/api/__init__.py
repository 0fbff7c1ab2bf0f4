"""The functions that users call: arguments and wiring, no arithmetic."""
