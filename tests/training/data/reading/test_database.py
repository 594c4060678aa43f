import os
import signal
import threading

import pytest

from sagerec_training.data.reading import database


def test_ctrl_c_in_a_query_stays_an_interrupt_and_leaves_no_files():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    with pytest.raises(KeyboardInterrupt), database.temporary() as db:  # noqa: PT012
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
        while True:
            db.row("select sum(hash(range)) from range(30_000_000)")
    signal.signal(signal.SIGINT, before)
    assert not db.scratch.exists()


def test_extensions_are_never_fetched():
    with database.temporary() as db:
        assert db.row("select current_setting('autoinstall_known_extensions')") == (False,)


@pytest.mark.parametrize("text", ["it's", "'; drop table x; --", "back\\slash\\'", "a\0b", "{0} $1 ?"])
def test_a_literal_stays_text(text):
    with database.temporary() as db:
        assert db.row(f"select {database.literal(text)}") == (text,)
