"""Runs on the nodes of a Ray cluster, which share no folder with this machine."""
