"""The plugin contract, as checks that can be run."""
