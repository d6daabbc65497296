"""Rows of tokens with their loss masks, the forward pass over them, and the loss functions."""
