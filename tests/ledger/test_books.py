"""Which ledger a gate's questions read."""

import pytest

from capgate_kg.admission.books import LedgerBooks
from capgate_kg.errors import LedgerError
from capgate_kg.ledger import Ledger


def suspend_in(location):
    with Ledger(location) as ledger:
        ledger.suspend("bot")


def suspended(books):
    try:
        return books.roster().suspended
    finally:
        books.close()


def test_it_is_the_one_that_the_environment_names(tmp_path, monkeypatch):
    suspend_in(path := tmp_path / "ledger.db")
    monkeypatch.setenv("CAPGATE_LEDGER", str(path))
    assert suspended(LedgerBooks(None)) == {"bot"}


def test_a_change_of_folder_does_not_move_it(tmp_path, monkeypatch):
    suspend_in(tmp_path / "ledger.db")
    monkeypatch.chdir(tmp_path)
    books = LedgerBooks("ledger.db")
    monkeypatch.chdir(tmp_path.parent)
    assert suspended(books) == {"bot"}


def test_a_file_that_has_vanished_is_not_taken_for_none(tmp_path):
    suspend_in(path := tmp_path / "ledger.db")
    path.unlink()
    with pytest.raises(LedgerError, match="vanished"):
        suspended(LedgerBooks(path))


def test_nor_is_a_path_that_leads_through_a_file(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(LedgerError):
        suspended(LedgerBooks(tmp_path / "file" / "ledger.db"))


def test_closing_closes_a_ledger_if_there_is_one(tmp_path, monkeypatch):
    closed = []
    monkeypatch.setattr(Ledger, "close", lambda ledger: closed.append(ledger))
    LedgerBooks(None).close()
    (books := LedgerBooks(tmp_path / "ledger.db")).close()
    ledger = books.ledger()
    books.close()
    assert closed == [ledger]


def test_a_url_is_read_from_its_server(server):
    suspend_in(url := server.new_schema())
    assert suspended(LedgerBooks(url)) == {"bot"}
