"""K-means as a BSP program."""
