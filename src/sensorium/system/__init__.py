"""The machine: its cores, its memory, and the processes that Sensorium starts on it."""
