"""What must not move: replayed right answers, the KL anchor, neighbouring questions, and the guard."""
