"""A stamp spares validation only for the very bytes that passed the very same validator."""

import shutil
import subprocess
import sys
from importlib.util import find_spec

import grimp
import pytest

from capgate_kg.errors import PolicyError
from capgate_kg.policy import load_policy, stamp, validation
from tests.support import ROOT, write_policy


@pytest.fixture(autouse=True)
def stamps(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "capgate-kg"


@pytest.fixture
def policy(tmp_path):
    return write_policy(tmp_path, "ex:bot a cg:Agent .")


@pytest.fixture
def runs(monkeypatch):
    calls, validate = [], validation.validate
    monkeypatch.setattr(validation, "validate", lambda *found: calls.append(1) or validate(*found))
    return calls


def test_only_new_bytes_or_a_demand_validate_again(policy, runs):
    assert set(load_policy(policy).store) == set(load_policy(policy).store)
    assert len(runs) == 1
    load_policy(policy, use_stamp=False)
    assert len(runs) == 2
    write_policy(policy.parent, "ex:bot a cg:Agnet .")
    for _ in range(2):
        with pytest.raises(PolicyError):
            load_policy(policy)


def test_a_folder_that_others_can_write_is_ignored(policy, runs, stamps):
    load_policy(policy)
    assert stamps.stat().st_mode & 0o777 == 0o700
    stamps.chmod(0o770)
    load_policy(policy)
    assert len(runs) == 2


def test_an_unwritable_cache_costs_only_time(policy, runs, stamps):
    stamps.parent.write_text("a file")
    assert load_policy(policy).digest == load_policy(policy).digest
    assert len(runs) == 2


def test_growth_is_bounded(stamps, monkeypatch):
    monkeypatch.setattr(stamp, "MAX_STAMPS", 10)
    for number in range(50):
        stamp.write_stamp(str(number))
    assert 0 < len(list(stamps.iterdir())) <= 10


def test_a_stamp_spares_the_imports_until_the_validator_changes(policy, tmp_path):
    copy = tmp_path / "copy"
    for folder in ("capgate_kg", "ontology", "shapes"):
        shutil.copytree(ROOT / folder, copy / folder)
    program = (
        "import sys; from capgate_kg.policy import load_policy; load_policy(sys.argv[1]).prefixes;"
        "print('rdflib' in sys.modules or 'pyshacl' in sys.modules)"
    )

    def validates():
        output = subprocess.check_output([sys.executable, "-c", program, policy], cwd=copy)
        return output.strip() == b"True"

    assert validates()
    assert not validates()
    for name in (
        "shapes/rules.ttl",
        "ontology/capgate.ttl",
        "capgate_kg/policy/validation/nodes.py",
        "capgate_kg/conditions/kinds/kind.py",
    ):
        with (copy / name).open("a") as file:
            file.write("# changed\n")
        assert validates()


def test_the_stamp_covers_all_that_validation_imports():
    imports = grimp.build_graph("capgate_kg", cache_dir=None)
    modules = imports.find_upstream_modules(validation.__name__, as_package=True)
    assert "capgate_kg.syntax.near_misses" in modules
    assert {find_spec(name).origin for name in modules} <= set(stamp.validator_files())
