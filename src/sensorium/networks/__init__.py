"""Networks, with an encoder chosen for each kind of observation, and their weights as one flat vector."""
