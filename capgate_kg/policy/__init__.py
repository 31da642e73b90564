"""Reading a policy, refusing a bad one, and freezing a good one as a graph."""

from capgate_kg.policy.documents import Document, digest_of
from capgate_kg.policy.loading import Policy, load_policy, shacl_report
from capgate_kg.policy.sources import Source, read_documents

__all__ = [
    "Document",
    "Policy",
    "Source",
    "digest_of",
    "load_policy",
    "read_documents",
    "shacl_report",
]
