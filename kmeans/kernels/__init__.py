"""The compiled loops. Each works on plain arrays and releases the GIL.

cluster   a center's number, as the user sees it
position  where a center stands in the filters' table, which keeps neighbors together
group     a run of positions, for which each row keeps one lower bound
panel     up to 64 positions of a group that are scored together; a center's *place* counts from its start
slot      where a row stands in a peer's arrays, or in one block of them
lane      a row's part of a vector
"""
