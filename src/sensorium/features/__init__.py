"""What an agent can see: a file for each feature, the noise that they share, and the text that names an input."""
