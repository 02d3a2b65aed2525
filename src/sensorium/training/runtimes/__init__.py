"""The ways in which playing and learning take turns. The driver sees them all as a `Runtime`."""
