"""Run a command beside a model that makes given tool calls, in a namespace with only loopback.

unshare --net python scripted.py CALLS.json HEARD.json COMMAND...
"""

import json
import socket
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

PORT = 8790
USAGE = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}


def anthropic(number, call):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "scripted"}
    stop = {"stop_reason": "tool_use" if call else "end_turn"}
    return [
        {"type": "message_start", "message": {**message, "content": [], "usage": USAGE}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": USAGE},
        {"type": "message_stop"},
    ]


def responses(number, call):
    text = [{"type": "output_text", "text": "Done."}]
    item = {"type": "message", "role": "assistant", "content": text}
    if call and isinstance(call[1], str):
        item = {"type": "custom_tool_call", "input": call[1]}
    elif call:
        item = {"type": "function_call", "arguments": json.dumps(call[1])}
    if call:
        item |= {"name": call[0], "call_id": f"call_{number}"}
    response = {"id": f"resp_{number}"}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {**response, "usage": USAGE}},
    ]


def gemini(number, call):
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": "Done."}
    return [
        {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
    ]


def chat(number, call):
    delta = {"role": "assistant", "content": "Done."}
    if call:
        text = call[1] if isinstance(call[1], str) else json.dumps(call[1])
        made = {"index": 0, "id": f"call_{number}", "type": "function"}
        made["function"] = {"name": call[0], "arguments": text}
        delta = {"role": "assistant", "tool_calls": [made]}
    choice = {"index": 0, "delta": delta, "finish_reason": "tool_calls" if call else "stop"}
    chunk = {"id": f"chat_{number}", "object": "chat.completion.chunk", "model": "scripted"}
    return [{**chunk, "created": 1, "choices": [choice]}]


APIS = {
    "/messages": anthropic,
    "/responses": responses,
    ":streamGenerateContent": gemini,
    "/chat/completions": chat,
}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path, server = self.path.partition("?")[0], self.server
        api = next((api for end, api in APIS.items() if path.endswith(end)), None)
        if api is None:
            self.send_error(404)
            return
        call = None
        if request.get("tools"):  # Other requests are for titles and the like.
            server.heard.append(request)
            call = server.calls.pop(0) if server.calls else None
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in api(len(server.heard), call):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        if api is chat:
            self.wfile.write(b"data: [DONE]\n\n")

    def log_message(self, *_):
        pass


def main(calls, heard, *command):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("this is no namespace with only loopback")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with ThreadingHTTPServer(("127.0.0.1", PORT), Model) as server:
        server.calls, server.heard = json.loads(Path(calls).read_text()), []
        Thread(target=server.serve_forever, daemon=True).start()
        code = subprocess.run(command).returncode
        Path(heard).write_text(json.dumps(server.heard[-1:]))
    sys.exit(code)


if __name__ == "__main__":
    main(*sys.argv[1:])
