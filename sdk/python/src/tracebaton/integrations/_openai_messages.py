"""Reads OpenAI's Responses items and chat messages as OpenTelemetry GenAI messages."""

from collections.abc import Iterator
from typing import Any

Message = dict[str, Any]


def read_messages(items: Any) -> list[Message]:
    if isinstance(items, str):
        items = [{"role": "user", "content": items}]
    messages: list[Message] = []
    for item in items or ():
        item = item.model_dump(exclude_none=True) if hasattr(item, "model_dump") else item
        if item.get("object") == "response":  # What a streamed chat completion leaves.
            messages += read_messages(item.get("output"))
        elif parts := list(_parts(item)):
            role = "tool" if item.get("type") == "function_call_output" else item.get("role", "assistant")
            messages.append({"role": role, "parts": parts})
    return messages


def text_of(message: Message) -> str:
    return "".join(part["content"] for part in message["parts"] if part["type"] == "text")


def _parts(item: Message) -> Iterator[dict[str, Any]]:
    if item.get("type") == "function_call":
        yield _tool_call(item.get("call_id"), item)
    elif item.get("type") == "function_call_output":
        yield {"type": "tool_call_response", "id": item.get("call_id"), "response": item.get("output")}
    elif item.get("role") == "tool":
        yield {"type": "tool_call_response", "id": item.get("tool_call_id"), "response": item.get("content")}
    elif item.get("type") == "reasoning":
        yield from _texts("reasoning", item.get("summary"))
    else:
        yield from _texts("reasoning", item.get("reasoning_content"))
        yield from _texts("text", item.get("content"))
        yield from (_tool_call(call.get("id"), call.get("function") or {}) for call in item.get("tool_calls") or ())


def _tool_call(call_id: object, function: Message) -> dict[str, Any]:
    return {"type": "tool_call", "id": call_id, "name": function.get("name"), "arguments": function.get("arguments")}


def _texts(kind: str, content: Any) -> Iterator[dict[str, Any]]:
    texts = [content] if isinstance(content, str) else [block.get("text") for block in content or ()]
    return ({"type": kind, "content": text} for text in texts if text)
