"""What every transport must do. Run as a program, this checks it on MPI ranks."""

import sys

import numpy as np
import pytest

from peermeans.bsp import PeerError, run

RECORD = np.dtype([("sender", "i2"), ("values", "f4", (3,))])


def records(sender, count):
    batch = np.zeros(count, RECORD)
    batch["sender"], batch["values"] = sender, np.arange(3 * count).reshape(count, 3)
    return batch


def messages_arrive_after_sync_by_sender(transport):
    def program(peer):
        channel, other = peer.channel(RECORD), peer.channel(np.uint8)
        channel.broadcast(records(100 + peer.rank, 1))
        for to in range(peer.size):
            batch = records(peer.rank, to + peer.rank)
            channel.send(to, batch)
            other.send(to, [peer.rank] * 3)
        assert len(channel.inbox()) == 0
        peer.sync()
        batch["sender"] = -1  # too late to matter
        expected = [
            part for rank in range(peer.size) for part in (records(rank, rank + peer.rank), records(100 + rank, 1))
        ]
        np.testing.assert_array_equal(channel.inbox(), np.concatenate(expected))
        assert other.inbox().tolist() == np.repeat(range(peer.size), 3).tolist()
        assert peer.bytes_sent >= (peer.size - 1) * (3 + RECORD.itemsize)
        peer.sync()
        assert (len(channel.inbox()), peer.superstep) == (0, 2)

    run(program, transport)


def rounds_go_on_while_any_peer_has_more(transport):
    def program(peer):
        while peer.sync(more=peer.superstep < peer.rank):
            pass
        return peer.superstep, peer.share(np.full((peer.rank, 2), peer.rank)).sum()

    size = transport.size
    assert set(run(program, transport)) == {(size, sum(2 * rank * rank for rank in range(size)))}


def large_batches_arrive_whole(transport):
    def program(peer):
        channel = peer.channel(np.int32)
        channel.send((peer.rank + 1) % peer.size, np.arange(30_001) + peer.rank)
        peer.sync()
        np.testing.assert_array_equal(channel.inbox(), np.arange(30_001) + (peer.rank - 1) % peer.size)
        np.testing.assert_array_equal(peer.share(np.arange(7001) + 7001 * peer.rank), np.arange(7001 * peer.size))

    run(program, transport)


def a_failure_ends_every_peer_with_its_error(transport):
    for syncs_before, syncs_after in ((0, 2), (1, 2), (2, 0)):

        def program(peer, before=syncs_before, after=syncs_after):
            for _ in range(before):
                peer.sync()
            if peer.rank == peer.size - 1:
                raise ValueError("the last one")
            for _ in range(after):
                peer.sync()

        with pytest.raises(ValueError, match=r"^the last one$"):
            run(program, transport)


def an_error_that_cannot_travel_is_still_named(transport):
    def program(peer):
        if peer.rank == 0:
            b"\xff".decode()
        peer.sync()

    with pytest.raises((UnicodeDecodeError, PeerError), match="can't decode"):
        run(program, transport)


def peers_out_of_step_do_not_hang(transport):
    if transport.size > 1:
        with pytest.raises(RuntimeError, match="a peer ended while another one called sync"):
            run(lambda peer: peer.rank and peer.sync(), transport)


def misuse_is_refused(transport):
    with pytest.raises(TypeError, match="not Python objects"):
        run(lambda peer: peer.channel(object), transport)
    with pytest.raises(ValueError, match="there is no peer"):
        run(lambda peer: peer.channel("i4").send(peer.size, [1]), transport)


CHECKS = [
    messages_arrive_after_sync_by_sender,
    rounds_go_on_while_any_peer_has_more,
    large_batches_arrive_whole,
    a_failure_ends_every_peer_with_its_error,
    an_error_that_cannot_travel_is_still_named,
    peers_out_of_step_do_not_hang,
    misuse_is_refused,
]


def a_message_above_two_gibibytes(transport):
    def program(peer):
        channel, size = peer.channel(np.uint8), 2**31 + 5
        if peer.rank == 0:
            batch = np.zeros(size, np.uint8)
            batch[-1] = 7
            channel.send(1, batch)
        peer.sync()
        assert peer.rank == 0 or (len(channel.inbox()), channel.inbox()[-1]) == (size, 7)

    run(program, transport)


if __name__ == "__main__":
    from peermeans.bsp import mpi

    if sys.argv[1:] == ["huge"]:
        CHECKS = [a_message_above_two_gibibytes]
    else:
        mpi.CALL_BYTES = 10_000  # so that the large batches take several calls
    for check in CHECKS:
        check(mpi.Ranks())
    print("passed", flush=True)
