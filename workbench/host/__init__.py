"""Finding plugins, naming none."""
