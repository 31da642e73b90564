"""Files, folders and graphs: no rule is dropped or doubled, and the digest follows the bytes."""

import os
import random
import shutil
from pathlib import Path

import pytest
import rdflib

from capgate_kg.errors import PolicyError
from capgate_kg.policy import Document, digest_of, load_policy, read_documents
from capgate_kg.policy.vocabulary import CG
from tests.support import DATA, PREFIXES, write_policy

BOT = "ex:bot a cg:Agent ."
BAN = '[] a cg:Prohibition ; cg:forbids "drop_*" .'


def names(*sources):
    return sorted(Path(document.name).name for document in read_documents(sources))


def test_a_folder_gives_turtle_at_any_depth_in_any_case(tmp_path):
    (tmp_path / "more rules").mkdir()
    write_policy(tmp_path, BOT, "who.TTL")
    (tmp_path / "more rules" / "é.nt").write_text("<urn:a> <urn:b> <urn:c> .")
    (tmp_path / "cases.jsonl").write_text("{}")
    (tmp_path / "agent.json").write_text("{}")
    assert names(tmp_path) == ["who.TTL", "é.nt"]
    assert len(list(load_policy(tmp_path).triples())) == 2


def test_a_file_counts_once_however_it_is_reached(tmp_path):
    path = write_policy(tmp_path, BOT + BAN)
    (tmp_path / "same.ttl").symlink_to(path)
    (tmp_path / "loop").symlink_to(tmp_path)
    assert names(tmp_path, path, str(path)) == ["policy.ttl"]


def test_a_linked_folder_is_read(tmp_path):
    for name in ("policy", "elsewhere"):
        (tmp_path / name).mkdir()
        write_policy(tmp_path / name, BOT, f"{name}.ttl")
    (tmp_path / "policy" / "link").symlink_to("../elsewhere")
    assert names(tmp_path / "policy") == ["elsewhere.ttl", "policy.ttl"]


def test_a_kubernetes_volume_gives_only_its_current_version(tmp_path):
    for version, text in (("..old", BOT), ("..new", BOT + BAN)):
        (tmp_path / version).mkdir()
        write_policy(tmp_path / version, text)
    write_policy(tmp_path / "..new", BAN, "not-yet-linked.ttl")
    (tmp_path / "..data").symlink_to("..new")
    for name in ("policy.ttl", "just-removed.ttl"):
        (tmp_path / name).symlink_to(f"..data/{name}")
    documents = read_documents([tmp_path])
    assert [d.name for d in documents] == [
        f"{tmp_path}/{n}.ttl" for n in ("not-yet-linked", "policy")
    ]
    assert all(BAN.encode() in document.data for document in documents)


@pytest.mark.parametrize(
    ("name", "make", "phrase"),
    [
        ("rules.jsonld", Path.touch, "empty"),
        ("rules.N3", Path.touch, "only Turtle"),
        ("rules.xml", lambda path: path.write_text(f'<RDF xmlns:cg="{CG}"/>'), "rename it"),
        ("rules.json", lambda path: path.write_text(f'{{"@type": "{CG}Role"}}'), "rename it"),
        ("rules.ttl.gz", Path.touch, "only Turtle"),
        ("rules.ttl.txt", Path.touch, "rename it"),
        ("rules.ttl", Path.touch, "empty"),
        ("rules.ttl", os.mkfifo, "not a regular file"),
        ("rules", lambda path: path.symlink_to("gone"), "no such file"),
        ("rules", lambda path: path.symlink_to("rules"), "symbolic links"),
    ],
)
def test_what_might_hold_rules_is_never_skipped(tmp_path, name, make, phrase):
    write_policy(tmp_path, BOT)
    make(tmp_path / name)
    with pytest.raises(PolicyError, match=f"{name}: .*{phrase}"):
        load_policy(tmp_path)


def test_an_unreadable_subfolder_is_refused(tmp_path, monkeypatch):
    write_policy(tmp_path, BOT)
    (tmp_path / "locked").mkdir()
    iterdir = Path.iterdir

    def refusing(folder):  # File modes do not stop root.
        if folder.name == "locked":
            raise PermissionError(13, "Permission denied")
        return iterdir(folder)

    monkeypatch.setattr(Path, "iterdir", refusing)
    with pytest.raises(PolicyError, match="locked: cannot be read: permission denied"):
        load_policy(tmp_path)


def test_sources_that_give_nothing(tmp_path):
    cases = {"no policy": [], "holds no": [tmp_path], "empty": [""], "not a dict": [{}]}
    for phrase, sources in cases.items():
        with pytest.raises(PolicyError, match=phrase):
            load_policy(*sources)


def test_too_many_bytes(tmp_path):
    with (tmp_path / "big.ttl").open("wb") as file:
        file.truncate(513 << 20)
    with pytest.raises(PolicyError, match="at most 512 MiB"):
        load_policy(tmp_path)


def test_bom_and_crlf_give_the_same_triples():
    text = f'{PREFIXES}ex:Zoë a cg:Agent ; cg:name "助手" .\n'
    clean = Document("a", text.encode())
    windows = Document("a", text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert set(load_policy(windows).store) == set(load_policy(clean).store)
    assert load_policy(windows).prefixes["ex"] == "https://example.org/test#"


def test_prefixes_are_found_wherever_they_are_declared(tmp_path):
    path = write_policy(tmp_path, f"{BOT} PREFIX late: <urn:late:> # prefix no: is a comment")
    assert set(load_policy(path).prefixes) == {"cg", "ex", "rdfs", "xsd", "late"}


def test_the_digest_ignores_order_names_and_location(tmp_path):
    one, two = (
        write_policy(tmp_path, BOT + "# <who>", "a.ttl"),
        write_policy(tmp_path, BAN, "b.ttl"),
    )
    digest = load_policy(one, two).digest
    assert load_policy(two, one.rename(tmp_path / "z.ttl")).digest == digest
    write_policy(tmp_path, BAN + " ", "b.ttl")
    assert digest_of(read_documents([tmp_path])) != digest


def test_relative_iris_mean_the_same_anywhere(tmp_path):
    (tmp_path / "one" / "sub dir").mkdir(parents=True)
    write_policy(tmp_path / "one", "<#bot> a cg:Agent ; cg:hasRole <Clerk> .")
    write_policy(tmp_path / "one" / "sub dir", "<../Clerk> a cg:Role ; ex:b <https://a/b/../c> .")
    shutil.copytree(tmp_path / "one", tmp_path / "two")
    one, two = load_policy(tmp_path / "one"), load_policy(tmp_path / "two")
    assert (one.digest, set(one.store)) == (two.digest, set(two.store))
    assert set(one.triples()) <= {quad.triple for quad in one.store}
    (tmp_path / "two" / "policy.ttl").rename(tmp_path / "two" / "renamed.ttl")
    assert load_policy(tmp_path / "two").digest != one.digest


def test_a_graphs_digest_ignores_blank_labels_and_triple_order():
    twins = '[ cg:not [ cg:value "$.args.a" ; cg:oneOf 1234567.89e0 ] ]'
    extra = f'{PREFIXES} ex:P a cg:Prohibition ; cg:forbids "x" ; cg:when {twins}, {twins} .'
    digests = set()
    for seed in range(8):
        parsed = rdflib.Graph().parse(data=extra)
        for path in (DATA / "office").glob("*.ttl"):
            parsed.parse(path)
        triples = sorted(parsed)
        random.Random(seed).shuffle(triples)
        graph = rdflib.Graph()
        graph += triples
        policy = load_policy(graph)
        digests.add(policy.digest)
    assert len(digests) == 1
    assert len(list(policy.triples())) == len(triples)
    assert any(triple.object.value == "1234567.89" for triple in policy.triples())


def test_a_datasets_named_graphs_all_count():
    dataset = rdflib.Dataset()
    dataset.graph(rdflib.URIRef("urn:who")).parse(data=PREFIXES + BOT)
    dataset.graph(rdflib.URIRef("urn:never")).parse(data=PREFIXES + BAN)
    assert len(list(load_policy(dataset).triples())) == 3


def test_a_graphs_iri_cannot_smuggle_triples():
    graph = rdflib.Graph().parse(data=PREFIXES + BOT)
    graph.add((rdflib.URIRef("urn:a> <urn:b> 1 . <urn:c"), rdflib.RDFS.label, rdflib.Literal(1)))
    with pytest.raises(PolicyError, match="not valid RDF"):
        load_policy(graph)
