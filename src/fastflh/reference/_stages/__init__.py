"""The stages of the ready-made models' twins. docs/method.md explains them."""
