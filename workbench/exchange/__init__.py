"""Files in and out of a finished model: new rows, submissions, and predictions made elsewhere."""
