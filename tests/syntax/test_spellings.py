import pytest

from capgate_kg.syntax.spellings import lies_in, readings, upwards


def test_a_path_is_read_as_it_is_spelt_and_through_its_links(tmp_path, monkeypatch):
    here = tmp_path.resolve()
    (here / "a/b").mkdir(parents=True)
    (here / "link").symlink_to("a/b")
    monkeypatch.chdir(here)
    assert readings("link/../x") == [f"{here}/a/x", f"{here}/x"]
    assert readings("./b//", "a") == readings(f"/{here}/a/b", "/elsewhere") == [f"{here}/a/b"]
    assert readings("") == [str(here)]


def test_upwards_ends_at_the_root():
    assert list(upwards("/a/b")) == ["/a/b", "/a", "/"]
    assert list(upwards("/")) == ["/"]


@pytest.mark.parametrize(
    ("path", "folder", "wanted"),
    [
        ("/a/b", "/a", True),
        ("/a", "/a", True),
        ("/a", "/", True),
        ("/", "/", True),
        ("/ab", "/a", False),
        ("/a", "/a/b", False),
    ],
)
def test_lies_in_goes_by_whole_names(path, folder, wanted):
    assert lies_in(path, folder) is wanted
