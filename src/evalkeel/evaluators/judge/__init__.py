"""A model as the judge: its scale, its prompt, and how its replies are read."""
