"""The fake model behind an OpenAI-compatible route on loopback."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.fake_model import fake_first_token, fake_text

DROPPED = (0, None)


class FakeServer(ThreadingHTTPServer):
    """`interfere(body)` may change a request, or return (status, answer) or DROPPED in place of the model's.
    `listed` is what /models gives."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.interfere = lambda body: None
        self.delay = lambda body: 0
        self.headers = {"Retry-After-Ms": "1"}
        self.listed = []
        self.bodies, self.keys, self.heard_headers = [], set(), set()
        self.under_way = self.most_under_way = 0
        self.lock = threading.Lock()

    def handle_error(self, request, client_address):
        """Clients that are stopped in the middle of a call are part of the tests."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.answer(*((200, {"data": self.server.listed}) if self.server.listed else failure(404, "No such route.")))

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.bodies.append(body)
            server.keys.add(self.headers["Authorization"])
            server.heard_headers |= {(name.lower(), value) for name, value in self.headers.items()}
            server.under_way += 1
            server.most_under_way = max(server.most_under_way, server.under_way)
        time.sleep(server.delay(body))
        status, answer = server.interfere(body) or (200, completion(body))
        with server.lock:
            server.under_way -= 1
        if (status, answer) == DROPPED:
            self.close_connection = True
            return
        self.answer(status, answer)

    def answer(self, status, answer):
        content = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        for name, value in self.server.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


def completion(body):
    messages, start = body["messages"], ""
    if body.get("continue_final_message"):
        *messages, start = *messages[:-1], messages[-1]["content"]
    logprobs = None
    if body.get("logprobs"):
        top = [{"token": token, "logprob": value} for token, value in fake_first_token(messages).items()]
        logprobs = {"content": [{**top[0], "top_logprobs": top}]}
    seed = body.get("seed", body.get("random_seed"))
    texts = [fake_text(messages, [seed, sample], start) for sample in range(body.get("n", 1))]
    choices = [
        {
            "index": index,
            "finish_reason": "stop",
            "message": {"role": "assistant", "content": text},
            "logprobs": logprobs,
        }
        for index, text in enumerate(texts)
    ]
    usage = {"prompt_tokens": len(str(messages).split()), "completion_tokens": len(" ".join(texts).split())}
    return {"id": "fake", "object": "chat.completion", "model": body["model"], "choices": choices, "usage": usage}


def failure(status, message, code=None):
    return status, {"error": {"message": message, "code": code}}


@contextmanager
def fake_server():
    with FakeServer() as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
