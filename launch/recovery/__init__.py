"""Runs that survive a lost rank or host: the supervisor, the agents, and what runs between them."""
