"""What the `fit` command does, around the algorithm: checks, job state, checkpoints and output."""
