"""The offdiag command: arguments and wiring, no arithmetic."""
