"""Reading files: from bytes to a sheet of cells."""
