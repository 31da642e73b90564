"""The namespaces that policies use."""

from capgate_kg.bundled import ROOT
from capgate_kg.syntax import iris

CG = iris.CG
RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
SH = "http://www.w3.org/ns/shacl#"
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
