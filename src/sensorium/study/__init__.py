"""A study: its file, the grid of runs that it stands for, and the order in which they are done."""
