"""An AuthZEN resource as an entity: its type is the class's local name, and its id is the key."""

from decimal import Decimal

from capgate_kg.conditions.members import equal_key
from capgate_kg.decision.request import Request
from capgate_kg.errors import RequestError
from capgate_kg.questions.entities import Naming, Places, given_at, with_key
from capgate_kg.questions.which import OpenCall
from capgate_kg.syntax.iris import local_name
from capgate_kg.syntax.numbers import spell
from capgate_kg.syntax.paths import Path, parse_path

ID, _TYPE = parse_path("$.facts.resource.id"), parse_path("$.facts.resource.type")


def about(naming: Naming, call: Request) -> Request | None:
    """The call, with the resource's id where its entity is read from.

    None if the rules would take the id for one of another type. Raises RequestError if the call
    names other nodes of this type instead, since the answer would not be about this resource.
    """
    places = _of_type(naming, call)
    if ID in naming.all and ID not in places and _TYPE not in naming.paths:
        return None
    id = _of_resource(call, "id")
    same = (id, equal_key(id))  # Text may stand for a number, but "017" is not "17".
    given = (value for place in places for value in given_at(place, call) or ())
    if not places or any(type(v) in (str, int, Decimal) and v in same for v in given):
        return call
    return with_key(call, _open_place(places, call), id)


def candidates(naming: Naming, open_call: OpenCall) -> set[str]:
    """The ids that may be allowed. Raises RequestError as `about` does."""
    if not (places := _of_type(naming, open_call.call)):
        return set()
    place = ID if ID in places else _open_place(places, open_call.call)
    keys = (key for key, _ in open_call.candidates([place, ID], places[place]))
    return {spell(key) if isinstance(key, Decimal) else str(key) for key in keys}


def _of_resource(call: Request, field: str) -> str:
    assert call.facts is not None
    return str(call.facts["resource"][field])


def _of_type(naming: Naming, call: Request) -> Places:
    """Types are usually written in lower case, and classes are not. An exact match comes first."""
    wanted = _of_resource(call, "type")
    places: Places = {}
    for spelling in (str, str.casefold):
        for place, entities in naming.all.items():
            if ours := [
                e for e in entities if spelling(local_name(e.of_class)) == spelling(wanted)
            ]:
                places[place] = ours
        if places:
            break
    return places


def _open_place(places: Places, call: Request) -> Path:
    left = [place for place in places if given_at(place, call) is None]
    if len(left) != 1:
        paths = " and ".join(place.text for place in places)
        raise RequestError(
            f"a resource of this type is read from {paths}: the request must leave "
            f"{'it' if len(places) == 1 else 'exactly one of these'} for resource.id to fill"
        )
    return left[0]
