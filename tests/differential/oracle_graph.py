"""What a graph path reaches, by walking a list of triples until nothing new turns up."""

from tests.differential.model import SUBCLASS, SUBPROPERTY, TYPE, Node, Walk


def triples_of(policy):
    return policy.stated + policy.all_data


def reach(triples, start, path):
    """The distinct nodes and literals. No two literals of a test's graph differ only in type."""
    return _from_all(triples, {start}, path, False)


def members(triples, of_class):
    classes = _narrower(triples, of_class, SUBCLASS)
    return {node for node, link, value in triples if link == TYPE and value in classes}


def _narrower(triples, term, below):
    return _closure({term}, lambda wider: {s for s, p, o in triples if p == below and o in wider})


def _closure(found, step):
    while not (more := step(found)) <= found:
        found = found | more
    return found


def _from_all(triples, starts, path, backward):
    def along(part, starts=starts):
        return _from_all(triples, starts, part, backward)

    match path:
        case Node():
            links = _narrower(triples, path, SUBPROPERTY)
            pairs = [(o, s) if backward else (s, o) for s, p, o in triples if p in links]
            return {end for start, end in pairs if start in starts}
        case Walk("inversePath", (part,)):
            return _from_all(triples, starts, part, not backward)
        case Walk("sequence", parts):
            for part in reversed(parts) if backward else parts:
                starts = along(part, starts)
            return starts
        case Walk("alternativePath", parts):
            return {end for part in parts for end in along(part)}
        case Walk("zeroOrOnePath", (part,)):
            return starts | along(part)
        case Walk(form, (part,)):
            first = starts if form == "zeroOrMorePath" else along(part)
            return _closure(first, lambda found: along(part, found))
    raise TypeError(path)
