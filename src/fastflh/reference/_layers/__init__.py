"""Twins of the layers around a model: seasons, intervals and alarms."""
