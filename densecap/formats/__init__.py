"""Reading annotations and predictions, and writing results."""
