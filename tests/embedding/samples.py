"""Small texts, images and clips, and a stand-in for OpenAI's service."""

import base64
import io
import json
import threading
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import soundfile
from PIL import Image

LINES = [
    "GET /api/orders/{n} answered {n} in {n} ms",
    "user {hex} logged in from 10.0.{n}.{n}",
    "cache refreshed: {n} entries at Nov 9 12:{n}:{n}",
    "payment pay_{hex} accepted",
    "worker-{n} finished job {hex}",
]
PANIC = "kernel panic: unable to mount root filesystem on block {n}"
BREACH = "Certificate of peer has been REVOKED; refusing TLS handshake"
_FORMS = ["thanks for {}", "my share of {}", "{} last week", "for {}", "paying you back for {}"]
_THINGS = ["dinner", "rent", "the taxi", "groceries", "coffee", "the tickets", "lunch", "petrol"]
MEMOS = [form.format(thing) for form in _FORMS for thing in _THINGS]
SCAM = "URGENT!!! Your account is locked, send the code now to unlock it"


def filled(line, rng):
    while "{n}" in line:
        line = line.replace("{n}", str(rng.integers(10 ** rng.integers(1, 5))), 1)
    return line.replace("{hex}", rng.bytes(4).hex())


def log_lines(count, planted=(), seed=0):
    """`planted` maps a row to the line that takes its place."""
    rng, planted = np.random.default_rng(seed), dict(planted)
    usual = rng.integers(len(LINES), size=count)
    return [filled(planted.get(row, LINES[usual[row]]), rng) for row in range(count)]


def tone(hertz, seed=0, rate=8_000):
    noise = np.random.default_rng(seed).normal(0, 0.02, rate // 4)
    return (0.5 * np.sin(2 * np.pi * hertz * np.arange(rate // 4) / rate) + noise).astype("f4")


def wav(samples, rate=8_000):
    content = io.BytesIO()
    soundfile.write(content, samples, rate, format="WAV", subtype="FLOAT")
    return content.getvalue()


def stripes(seed):
    noise = np.random.default_rng(seed).integers(30, size=(48, 48))
    return Image.fromarray((np.arange(48) // 6 % 2 * 200 + noise).astype(np.uint8))


def blot():
    image = Image.new("RGB", (48, 48), "green")
    image.paste("red", (10, 10, 30, 30))
    return image


def png(image):
    content = io.BytesIO()
    image.save(content, "PNG")
    return content.getvalue()


def inline(content):
    return base64.b64encode(content).decode()


def word_vector(text):
    seeds = [zlib.crc32(word.encode()) for word in text.split()[:20]]
    return sum((np.random.default_rng(seed).normal(size=16) for seed in seeds), np.ones(16))


class _Embeddings(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        sizes = [len(text.encode()) for text in request["input"]]
        allowed = len(sizes) <= 2_048 and 0 < min(sizes) <= max(sizes) <= 8_192
        status = 200 if allowed and sum(sizes) <= 300_000 and self.path == "/v1/embeddings" else 400
        status = 400 if "unspeakable" in request["input"] else status
        status = self.server.failures.pop(0) if self.server.failures else status
        status = self.server.outage or status
        data = [
            {"index": at, "embedding": word_vector(text)[: request.get("dimensions")].tolist()}
            for at, text in enumerate(request["input"])
        ]
        refusal = {"error": {"message": f"refused {self.headers['Authorization']}"}}
        body = json.dumps({"data": data[::-1]} if status == 200 else refusal).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextmanager
def embeddings_service():
    """Enforces the API's limits and answers out of order, after the statuses in `failures`."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Embeddings)
    server.requests, server.failures, server.outage = [], [], None
    server.url = f"http://127.0.0.1:{server.server_port}/v1"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
