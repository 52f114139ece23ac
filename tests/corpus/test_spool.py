from bytefalcon.corpus.spool import Spool


def test_rows_come_back_in_order_from_memory_and_from_the_disk():
    spool, rows = Spool(2), [(number, -number) for number in range(70_000)]
    assert not spool
    for row in rows:
        spool.append(row)
    assert spool and list(spool) == list(spool) == rows
