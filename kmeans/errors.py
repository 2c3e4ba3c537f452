"""The one error that blames the input."""


class InputError(ValueError):
    """Data, settings or a file cannot be used. The message names the cause and what to do."""
