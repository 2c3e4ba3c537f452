"""What people run: the command line, the supervisor and the report."""
