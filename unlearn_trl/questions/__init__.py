"""Reads users' questions, and prompts, answers and grades them."""
