"""An import must be among the sources, so a missing or cut file is refused."""

import pytest
import rdflib

from capgate_kg import Gate
from capgate_kg.adapters.drafting.drafts import from_tools, starter
from capgate_kg.adapters.drafting.tools import listing_of
from capgate_kg.errors import PolicyError
from capgate_kg.policy import Document, Policy, digest_of, load_policy, read_documents
from capgate_kg.policy.validation import imports
from capgate_kg.policy.validation.parsed import Parsed
from capgate_kg.stores.publishing import publish
from tests.support import DATA, write_policy
from tests.support.stores import oxigraph

OWL = "@prefix owl: <http://www.w3.org/2002/07/owl#> .\n"
BAN = 'ex:Never a cg:Prohibition ; cg:forbids "wipe" .'
MISSING = "is not among the sources.*missing or cut short"
WHOLE = {
    **{folder.name: read_documents([folder]) for folder in DATA.iterdir() if folder.is_dir()},
    "starter": [Document("starter", starter("a").policy.encode())],
    "draft": [Document("draft", from_tools("a", listing_of([{"name": "t"}])[0]).policy.encode())],
}


def importing(folder, target):
    return write_policy(folder, f"{OWL} ex:bot a cg:Agent . [] owl:imports {target} .")


@pytest.mark.parametrize(
    ("target", "declaration"),
    [
        ("ex:rules", "ex:rules a owl:Ontology ."),
        ("<urn:rules#>", "<urn:rules> a owl:Ontology ."),
        ("<urn:rules:2>", "<urn:rules> owl:versionIRI <urn:rules:2> ."),
        ("<rules.ttl>", ""),
    ],
)
def test_an_import_must_be_loaded_even_after_a_pass(tmp_path, target, declaration):
    policy = importing(tmp_path, target)
    write_policy(tmp_path, OWL + BAN + declaration, "rules.ttl")
    gate = Gate.load(tmp_path)
    with pytest.raises(PolicyError, match=f"policy.ttl:6.*{MISSING}"):
        load_policy(policy)
    assert Gate.load(Document("merged", gate.export().encode())).authorize("bot", "wipe").codes


def test_the_stamp_does_not_hide_a_renamed_file(tmp_path):
    importing(tmp_path, "<rules.ttl>")
    rules = write_policy(tmp_path, BAN, "rules.ttl")
    load_policy(tmp_path)
    rules.rename(tmp_path / "other.ttl")
    with pytest.raises(PolicyError, match=MISSING):
        load_policy(tmp_path)


@pytest.mark.parametrize(
    "target",
    ['"rules.ttl"', "[]", "<https://w3id.org/shop/rules>", "<https://schema.org.example.org/>"],
)
def test_what_only_looks_like_an_import_that_is_met(tmp_path, target):
    with pytest.raises(PolicyError, match=MISSING):
        load_policy(importing(tmp_path, target))


def test_public_vocabularies_and_foreign_files_need_nothing(tmp_path):
    importing(tmp_path, "cg:, rdfs:, <http://xmlns.com/foaf/0.1/>, <https://schema.org>")
    (tmp_path / "theirs.ttl").write_text(f"{OWL} <urn:theirs> owl:imports <urn:more> .")
    load_policy(tmp_path)
    (tmp_path / "theirs.ttl").write_text(f"{OWL} <urn:theirs> owl:imports <beside.ttl> .")
    with pytest.raises(PolicyError, match=MISSING):
        load_policy(tmp_path)


def test_a_graph_and_a_pushed_policy_are_held_to_it(tmp_path):
    graph = rdflib.Graph().parse(importing(tmp_path, "ex:rules"))
    with pytest.raises(PolicyError, match=MISSING):
        load_policy(graph)
    graph.parse(write_policy(tmp_path, f"{OWL}{BAN} ex:rules a owl:Ontology .", "rules.ttl"))
    with oxigraph() as store:
        gate = Gate.load(graph)
        gate.push(store.url)
        assert Gate.load(store.url).policy.digest == gate.policy.digest
        part = read_documents([tmp_path / "policy.ttl"])
        publish(Policy(part, digest_of(part)), store.url)
        with pytest.raises(PolicyError, match=MISSING):
            Gate.load(store.url)


def assert_refused(documents):
    # The shapes are slow, so the whole of validation runs only where this check finds nothing.
    def load():
        if any(imports.faults(Parsed(documents))):
            raise PolicyError("an import is not met")
        load_policy(*documents)

    with pytest.raises(PolicyError):
        load()


@pytest.mark.parametrize("name", sorted(WHOLE))
def test_our_policies_are_refused_with_any_file_missing_or_cut(name):
    for document in WHOLE[name]:
        others = [other for other in WHOLE[name] if other != document]
        assert_refused(others)
        data = document.data.rstrip()
        # A cut parses only at a statement's end, or among the comments that follow one.
        ends = [at + 1 for at in range(len(data) - 1) if data[at : at + 2] == b".\n"]
        for size in (*ends, *range(0, len(data), 997), *range(len(data) - 3, len(data))):
            assert_refused([*others, Document(document.name, data[:size], document.base)])
