"""The ViZDoom engine: scenarios as data, the process that runs one, and the frames that it gives."""
