"""What a policy reads as `result`, where a tool answers in text or in MCP's content blocks."""

from collections.abc import Mapping
from typing import Any

from capgate_kg.syntax import json_text
from capgate_kg.syntax.paths import UNKNOWN


def of_output(output: Any) -> Any:
    """Text is read as JSON if it is JSON, as a model would read it."""
    try:
        return json_text.loads(output) if isinstance(output, str) else output
    except ValueError:
        return output


def of_blocks(blocks: object) -> Any:
    """One text is read as `of_output` does, and several are joined. A picture alone is unknown."""
    if not isinstance(blocks, list):
        return UNKNOWN
    texts = [text for text in map(_text_in, blocks) if isinstance(text, str)]
    if len(texts) == 1:
        return of_output(texts[0])
    return "\n".join(texts) if texts or not blocks else UNKNOWN


def of_mcp(result: Mapping[str, Any]) -> Any:
    """Of a tool call, a resource or a prompt. Any other result is taken whole."""
    if result.get("structuredContent") is not None:
        return result["structuredContent"]
    key = next((key for key in ("content", "contents", "messages") if key in result), None)
    return result if key is None else of_blocks(result[key])


def _text_in(block: Any) -> object:
    for wrapping in ("content", "resource"):  # A prompt's message, and an embedded resource.
        if isinstance(block, Mapping):
            block = block.get(wrapping, block)
    return block.get("text") if isinstance(block, Mapping) else block
