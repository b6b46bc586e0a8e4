"""The stages of the ready-made models. docs/method.md explains them."""
