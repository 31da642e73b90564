"""A record's type, in the form from which FastAPI writes a schema."""

from functools import cache
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from pydantic import create_model
from typing_extensions import is_typeddict


@cache
def model_of(hint: Any) -> Any:
    """With a model for each record in it. Pydantic refuses the TypedDict of Python 3.11."""
    if is_typeddict(hint) or hasattr(hint, "_asdict"):
        optional = getattr(hint, "__optional_keys__", ())
        fields: dict[str, Any] = {
            key: (model_of(each), None if key in optional else ...)
            for key, each in get_type_hints(hint).items()
        }
        config = getattr(hint, "__pydantic_config__", None)
        return create_model(hint.__name__, __config__=config, **fields)
    outer: Any = {list: list, UnionType: Union, Union: Union}.get(get_origin(hint))
    return hint if outer is None else outer[tuple(map(model_of, get_args(hint)))]
