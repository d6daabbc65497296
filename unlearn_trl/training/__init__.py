"""The trainer, its config and objective, and what each round trains on."""
