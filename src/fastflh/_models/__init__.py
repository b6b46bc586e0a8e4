"""The models, and the one interface through which the rest of the package uses them.

Beside a model's public members, such as `settings`, code outside this folder reads only these:

Shape
    `_has_features`: whether a row has features.
    `_row_shape`: how many inputs, labels and outputs a row has, or None until that is known.
    `_require_covariance`: refuse to go on unless it has one.
    `_resize`: forget all rows, and take this dimension.
State
    `_run`: learn, or only predict, a `drive.Batch` of plain arrays.
    `_stored_state`: return the arrays that a checkpoint or a pickle holds.
    `_rebuilt`: make a model from its stored settings, state and notes.
    `_bytes_after`: return about how much memory the model will hold after some more rounds.
    `_bytes_to_wait`: return how much more it needs for some rows to wait for their labels.
    `_read_clock`: return the last time that it was given, and how many rows it has had.
Notes
    `_notes`: facts in the types of JSON that are kept with the state, such as the column names.
"""
