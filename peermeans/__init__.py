"""Fast, exact k-means on bulk synchronous peers."""
