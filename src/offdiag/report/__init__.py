"""The typed report: its model, how it is built, and how it is saved and reopened."""
