"""The layers around a model: seasons, intervals and alarms."""
