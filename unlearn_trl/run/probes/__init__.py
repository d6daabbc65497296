"""Questions that a run asks by itself, to find damage that the user did not list. They need no answers."""
