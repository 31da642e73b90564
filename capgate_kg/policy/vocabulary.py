"""The namespaces that policies use, and how an IRI gets its default name."""

from capgate_kg.bundled import ROOT

CG = "https://w3id.org/capgate#"
RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
XSD = "http://www.w3.org/2001/XMLSchema#"

ANNOTATIONS = (
    RDFS,
    "http://www.w3.org/2004/02/skos/core#",
    "http://purl.org/dc/terms/",
    "http://www.w3.org/ns/prov#",
)
"""The only other namespaces whose properties a rule may have."""

ONTOLOGY_FILE = ROOT / "ontology" / "capgate.ttl"
SHAPES_FOLDER = ROOT / "shapes"

BUILT_IN_LEVELS = ("Public", "User", "Supervisor", "Admin")
MAX_NAME_LENGTH = 1024


def local_name(iri: str) -> str:
    """What follows the last `#` or `/` (with neither, as in a URN, the last `:`), decoded."""
    cut = max(iri.rfind("#"), iri.rfind("/"))
    if cut < 0 or (iri[:4].lower() == "urn:" and "#" not in iri):
        cut = iri.rfind(":")
    name = iri[cut + 1 :]
    if "%" not in name:
        return name
    from urllib.parse import unquote

    return unquote(name)
