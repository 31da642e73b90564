import errno
import os
import random

import pytest

from capgate_kg.syntax.folders import MAX_LINKS, MAX_PATH_LENGTH, FolderSet, check_folder


@pytest.fixture
def root(tmp_path):
    root = tmp_path.resolve()
    (root / "work/a/b").mkdir(parents=True)
    (root / "private/inner").mkdir(parents=True)
    (root / "work/file").touch()
    links = {
        "work/out": root / "private/inner",
        "work/dangling": "../private/new",
        "work/deep": "a/b",
        "work/loop": "loop",
        "private/in": "../work/a",
        "alias": "work",
    }
    for name, target in links.items():
        (root / name).symlink_to(target)
    return root


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("work", True),
        ("work/", True),
        ("/work//./a/new/file", True),
        ("work/file/x", True),
        ("private/../work/é x", True),
        ("work/deep/file", True),
        ("work/..a", True),
        ("workshop/a", False),
        ("work/../private", False),
        ("work/new/../../private/x", False),
    ],
)
def test_all_readings_agree(root, path, expected):
    assert FolderSet([f"{root}/work/"]).contains(f"{root}/{path}") is expected


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("work/out/x", "another answer"),
        ("work/dangling", "another answer"),
        ("work/out/../x", "another answer"),
        ("work/new/../out/x", "another answer"),
        ("work/deep/../out/x", "another answer"),  # Only once tidied does it meet the link.
        ("work/deep/../../x", "another answer"),
        ("private/in/x", "another answer"),
        ("alias/x", "another answer"),
        ("work/loop/../x", "too many"),
        ("", "above"),
        ("work/..", "above"),
        ("work/" + "../" * 40, "above"),
        ("work/a\0/b", "control"),
        ("work/a\n", "control"),
        ("work/.. ", "trailing space"),
        ("work/..\\private", "backslash"),
        ("work/\udc80", "control"),
        ("work/" + "x" * 300, "cannot be read"),
        ("work/" + "x/" * 2048, "longer than"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_in_doubt(root, path, reason):
    with pytest.raises(ValueError, match=reason):
        FolderSet([f"{root}/work"]).contains(f"{root}/{path}")


@pytest.mark.parametrize("path", ["", "a", "./a", "~/a", "file:///a", " /a"])
def test_a_relative_path_is_in_doubt(path):
    with pytest.raises(ValueError, match="not an absolute path"):
        FolderSet(["/"]).contains(path)


def test_an_answer_agrees_with_the_standard_library(root):
    rng = random.Random(1)
    names = ["..", "..", "a", "b", "new", "file", "out", "dangling", "deep", "private", "work"]
    folders, answers = FolderSet([f"{root}/work"]), set()
    for _ in range(1000):
        path = "/".join([f"{root}/work", *rng.choices(names, k=rng.randrange(6))])
        tidied = os.path.normpath(path)
        readings = [tidied, os.path.realpath(path), os.path.realpath(tidied)]
        inside = {f"{one}/".startswith(f"{root}/work/") for one in readings}
        above = any(f"{root}/".startswith(f"{one.rstrip('/')}/") for one in readings)
        try:
            answer = folders.contains(path)
        except ValueError:
            answer = None
        assert answer is (None if above or len(inside) > 1 else inside.pop()), path
        answers.add(answer)
    assert answers == {True, False, None}


def test_leading_slashes_hide_nothing(root):
    assert FolderSet([f"{root}/private"]).contains(f"/{root}/private/x")
    assert FolderSet(["/"]).contains(f"/../..{root}")


def test_a_folder_may_be_a_link(root):
    folders = FolderSet([f"{root}/alias"])
    assert folders.contains(f"{root}/alias/a")
    with pytest.raises(ValueError, match="another answer"):
        folders.contains(f"{root}/work/a")


def test_any_of_the_folders_will_do(root):
    folders = FolderSet([f"{root}/work", f"{root}/work/a/b", f"{root}/private"])
    assert folders.contains(f"{root}/work/a")
    assert folders.contains(f"{root}/work/out/x")


def test_links_are_read_at_each_call(root):
    folders = FolderSet([f"{root}/work"])
    assert folders.contains(f"{root}/work/later")
    (root / "work/later").symlink_to(root / "private")
    with pytest.raises(ValueError, match="another answer"):
        folders.contains(f"{root}/work/later")


def test_a_link_in_proc_is_in_doubt(monkeypatch):
    def read_link(path):
        if path == "/proc/self":
            return "1"
        raise OSError(errno.EINVAL, "not a link")

    monkeypatch.setattr(os, "readlink", read_link)
    with pytest.raises(ValueError, match="each process"):
        FolderSet(["/private"]).contains("/proc/self/cwd/key")


def test_letter_case_counts_unless_the_file_system_ignores_it(root, monkeypatch):
    folders = FolderSet([f"{root}/café"])
    assert folders.contains(f"{root}/CAFE\u0301/x") is False
    monkeypatch.setattr(os.path, "samefile", lambda one, other: True)
    assert folders.contains(f"{root}/private/x") is False
    with pytest.raises(ValueError, match="spelt another way"):
        folders.contains(f"{root}/CAFE\u0301/x")


@pytest.mark.parametrize("folder", ["", "work", "~/work", "C:\\work", "/a/../b", "/a/*", "/a\0"])
def test_bad_operands_are_refused(folder):
    with pytest.raises(ValueError, match="is not a folder"):
        check_folder(folder)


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
