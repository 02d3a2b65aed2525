"""Tasks: an environment seen through an input, behind Gymnasium's interface."""
