import pytest

from capgate_kg.syntax.folders import MAX_LINKS, MAX_PATH_LENGTH, FolderSet


def test_a_single_dot_is_no_step():
    folders = FolderSet(["/no/such"])
    assert folders.contains("/no/./such/a") is True
    assert folders.contains("/no/such/./../other") is False


def test_the_longest_path():
    assert FolderSet(["/no"]).contains("/no".ljust(MAX_PATH_LENGTH, "/"))


def test_the_most_links(tmp_path):
    root = tmp_path.resolve()
    (root / "here").symlink_to(".")
    folders = FolderSet([str(root)])
    assert folders.contains(f"{root}{'/here' * MAX_LINKS}")
    with pytest.raises(ValueError, match="too many"):
        folders.contains(f"{root}{'/here' * (MAX_LINKS + 1)}")


def test_two_spellings_of_one_real_folder_are_in_doubt(tmp_path, monkeypatch):
    root = tmp_path.resolve()
    (root / "work").mkdir()
    if not (root / "WORK").exists():
        # A link that cannot be seen is what a file system that ignores case amounts to.
        (root / "WORK").symlink_to("work")
        monkeypatch.setattr("capgate_kg.syntax.folders._link_target", lambda _: "")
    with pytest.raises(ValueError, match="spelt another way"):
        FolderSet([f"{root}/work"]).contains(f"{root}/WORK/a")
