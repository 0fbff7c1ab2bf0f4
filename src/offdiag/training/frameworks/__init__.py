"""Adapters for PyTorch, Keras, Lightning and Hugging Face."""
