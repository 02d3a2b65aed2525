"""A memory of earlier play, in NumPy: how it is stored, drawn from, evicted and saved."""
