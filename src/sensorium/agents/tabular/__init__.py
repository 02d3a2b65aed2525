"""The learners that keep a number for each state and action, in NumPy."""
