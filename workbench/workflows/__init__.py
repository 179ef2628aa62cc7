"""The jobs that users ask for, each a walk from one plain value to the next."""
