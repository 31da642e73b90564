"""The project's own namespace, and how an IRI gets its default name."""

CG = "https://w3id.org/capgate#"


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
