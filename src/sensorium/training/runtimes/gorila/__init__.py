"""Gorila's architecture: one run of deep Q-learning, spread over Ray actors."""
