"""Fuzzing: `python -m tests.fuzz [--seconds N] [TARGET ...]`. What fails is kept in build/fuzz/."""

import argparse
import os
import re
import subprocess
import sys
from contextlib import nullcontext
from importlib import import_module
from tempfile import TemporaryDirectory

from tests.fuzz.target import MODULES, TARGETS, as_bytes
from tests.support import ROOT

_FOLDER = ROOT / "build" / "fuzz"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="TARGET")
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    with _instrumenting() if options.inside else nullcontext():
        for module in (*MODULES, "peers"):
            import_module(f"tests.fuzz.{module}")
    if unknown := set(options.names) - TARGETS.keys():
        parser.error(f"no target is called {unknown.pop()}; there are {', '.join(TARGETS)}")
    if options.inside:
        _fuzz(options.names[0], options.seconds)
    return max(_supervise(name, options.seconds) for name in options.names or TARGETS)


def _instrumenting():
    import atheris

    return atheris.instrument_imports(include=["capgate_kg"])


def _supervise(name, seconds):
    """libFuzzer ends its process, so each target gets its own."""
    command = [sys.executable, "-m", "tests.fuzz", "--inside", f"--seconds={seconds}", name]
    with TemporaryDirectory() as home:
        environment = {**os.environ, "TMPDIR": home, "XDG_CACHE_HOME": home, "XDG_DATA_HOME": home}
        run = subprocess.run(command, env=environment, capture_output=True, check=False)
    output = (run.stdout + run.stderr).decode(errors="replace")
    if run.returncode:
        lines = run.stdout.replace(b"\1", b"").decode(errors="replace").splitlines()
        print(f"{name}: FAILED", *lines, *output.splitlines()[-30:], sep="\n", flush=True)
        return 1
    inputs = int(re.findall(r"Done (\d+) runs", output)[-1])
    accepted = run.stdout.count(b"\1")
    print(f"{name}: {inputs:,} inputs, {accepted:,} accepted, no fault", flush=True)
    return 0


def _fuzz(name, seconds):
    import atheris

    check, seeds, tokens = TARGETS[name]
    corpus, dictionary = _FOLDER / name, _FOLDER / f"{name}.dict"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(as_bytes(seed))
    spelt = ("".join(f"\\x{byte:02x}" for byte in token.encode()) for token in tokens)
    dictionary.write_text("".join(f'"{token}"\n' for token in spelt))

    def try_one(data):
        if check(data.decode(errors="surrogateescape")):
            os.write(1, b"\1")  # A tally, since no Python runs when libFuzzer ends.

    flags = [f"-max_total_time={seconds}", f"-dict={dictionary}", f"-artifact_prefix={corpus}-"]
    atheris.Setup([name, *flags, "-max_len=600", "-timeout=20", str(corpus)], try_one)
    atheris.Fuzz()


if __name__ == "__main__":
    sys.exit(main())
