"""The compiled loops. Each works on plain arrays and releases the GIL."""
