"""Tools that the model knows by name only, until it asks for their definitions."""
