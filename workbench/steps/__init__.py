"""The steps that jobs are made of, each a function from one value to the next."""
