"""The protocol that all models share, and the models that assemble parts."""
