"""No load sees a tree in mid-change."""

import shutil
import subprocess
import time

import pytest

from capgate_kg import Gate, PolicyError
from capgate_kg.policy import read_documents, stillness
from tests.support import write_policy

GRANTS = """
ex:bot a cg:Agent ; cg:hasCapability ex:All .
ex:All a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "*" .
"""
BAN = 'ex:Never a cg:Prohibition ; cg:forbids "wipe" .'


@pytest.fixture
def pauses(monkeypatch):
    """Each pause runs the next of these steps, and takes no time."""

    class Clock(list):
        now = taken = 0.0

        def time(self):
            return self.now

        monotonic = time

        def sleep(self, seconds):
            self.now += seconds
            self.taken += seconds
            if self:
                self.pop(0)()

    clock = Clock()
    clock.now = time.time()
    monkeypatch.setattr(stillness, "time", clock)
    return clock


def test_a_still_tree_is_read_with_no_pause(tmp_path, pauses):
    write_policy(tmp_path, GRANTS)
    pauses.now += 600
    pauses.append(pytest.fail)
    assert len(read_documents([tmp_path])) == 1


def test_a_file_that_is_removed_and_written_anew_is_waited_for(tmp_path, pauses):
    write_policy(tmp_path, GRANTS)
    write_policy(tmp_path, BAN, "a.ttl").unlink()
    pauses += [(tmp_path / "notes.txt").touch, lambda: write_policy(tmp_path, BAN, "z.ttl")]
    assert Gate.load(tmp_path).authorize("bot", "wipe").verdict == "deny"


def test_a_file_that_is_being_written_is_waited_for(tmp_path, pauses):
    path = write_policy(tmp_path, GRANTS)
    pauses.append(lambda: write_policy(tmp_path, GRANTS + BAN))
    assert Gate.load(path).authorize("bot", "wipe").verdict == "deny"


def test_endless_change_is_refused_only_if_it_is_the_policys(tmp_path, pauses):
    write_policy(tmp_path, GRANTS)
    pauses += [(tmp_path / f"{n}.log").touch for n in range(50)]
    assert len(read_documents([tmp_path])) == 1
    pauses.now = time.time() - 600
    pauses[:] = [lambda n=n: write_policy(tmp_path, GRANTS + " " * n) for n in range(1, 50)]
    with pytest.raises(PolicyError, match="kept changing"):
        read_documents([tmp_path])


def test_gits_lock_counts_only_while_it_is_changing_the_policy(tmp_path, pauses):
    folder, lock = tmp_path / "policy", tmp_path / "elsewhere" / "index.lock"
    lock.parent.mkdir()
    folder.mkdir()
    (tmp_path / ".git").write_text("gitdir: elsewhere\n")
    write_policy(folder, GRANTS)
    time.sleep(0.05)
    lock.touch()
    pauses.now += 600
    assert read_documents([folder])
    write_policy(folder, GRANTS + BAN)
    with pytest.raises(PolicyError, match=r"index\.lock: git has not finished"):
        read_documents([folder])
    lock.write_text("git commit is waiting for its message")
    write_policy(folder, GRANTS)
    assert read_documents([folder])


@pytest.mark.skipif(not shutil.which("git"), reason="git is absent")
def test_a_checkout_that_renames_the_prohibitions_never_allows(tmp_path):
    git = ["git", "-C", tmp_path, "-c", "user.name=t", "-c", "user.email=t@example.org"]
    folder = tmp_path / "policy"
    folder.mkdir()
    write_policy(folder, GRANTS)
    subprocess.run([*git, "init", "-q"], check=True)
    for name in ("a.ttl", "z.ttl"):
        (folder / "a.ttl").unlink(missing_ok=True)
        write_policy(folder, BAN, name)
        (tmp_path / "big").write_text(name)
        subprocess.run([*git, "add", "."], check=True)
        subprocess.run([*git, "commit", "-qm", name], check=True)
    # A slow filter stands for 10,000 files that git writes after it has removed ours.
    (tmp_path / ".git" / "info").mkdir(exist_ok=True)
    (tmp_path / ".git" / "info" / "attributes").write_text("big filter=slow")
    slowly = ["-c", "filter.slow.smudge=sleep 1.5; cat", "checkout", "-q", "HEAD~"]
    with subprocess.Popen([*git, *slowly]) as checkout:
        while (folder / "z.ttl").exists() and checkout.poll() is None:
            time.sleep(0.01)
        assert Gate.load(folder).authorize("bot", "wipe").verdict == "deny"
    assert checkout.returncode == 0
