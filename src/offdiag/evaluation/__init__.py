"""The objects that users hold. They delegate, and stay small."""
