"""The trainer, its losses and its guard."""
