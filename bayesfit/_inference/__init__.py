"""From a model to its MLE, MAP and posterior. `routes.py` says which method serves which model."""
