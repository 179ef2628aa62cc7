"""The bundled plugins. They load through entry points and use only workbench's public names.

Saved models name the classes here, so their modules, names and fitted attributes are permanent.
"""
