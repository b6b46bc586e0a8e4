"""Users' arrays and frames, on their way to the engine and back."""
