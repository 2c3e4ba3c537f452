"""What the arithmetic can hold."""

LARGEST_VALUE = 1e100  # with LARGEST_WEIGHT: weighted squares must add up without overflow
LARGEST_WEIGHT = 1e50
MOST_PREPARED_COLUMNS = 1 << 19  # the filters' rounding margin must stay well below 1/4
