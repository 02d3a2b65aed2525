"""What Sensorium keeps on disk: run folders, study folders and checkpoints."""
