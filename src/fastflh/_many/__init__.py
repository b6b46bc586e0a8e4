"""Many models or many streams at once."""
