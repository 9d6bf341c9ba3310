"""A real network on loopback, behind the endpoints of vLLM 0.36 that exact choice uses. It is not vLLM.

The shapes and limits follow its entrypoints/serve/tokenize, entrypoints/openai/completion and sampling_params.py.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from os.path import commonprefix

import torch
from transformers import DynamicCache

MAX_LOGPROBS = 20


class BadRequest(Exception):
    pass


class VllmLookalike:
    def __init__(self, network, tokenizer):
        self.network, self.tokenizer = network, tokenizer
        self.logprobs_mode = "raw_logprobs"
        self.knows_token_ids = True  # older versions ignore logprob_token_ids, like any unknown field
        self.failures = []  # the statuses of the next completions
        self.prompts, self.computed = [], []  # of each completion, its tokens and how many were not cached
        self.chats = []
        self._cache, self._cached = DynamicCache(), []
        self._lock = threading.Lock()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    def tokenize(self, body):
        if "messages" not in body:
            return {"tokens": self.tokenizer.encode(body["prompt"], add_special_tokens=body["add_special_tokens"])}
        self.chats.append(body)
        how = {"add_generation_prompt": body["add_generation_prompt"], **body["chat_template_kwargs"]}
        text = self.tokenizer.apply_chat_template(body["messages"], tools=body.get("tools"), tokenize=False, **how)
        return {"tokens": self.tokenizer.encode(text, add_special_tokens=False)}

    def detokenize(self, body):
        return {"prompt": self.tokenizer.decode(body["tokens"])}

    def complete(self, body):
        if body["logprobs"] > MAX_LOGPROBS:
            raise BadRequest(f"Requested sample logprobs of {body['logprobs']}, which is greater than max allowed: 20")
        logits = self._next_logits(body["prompt"])
        scores = logits if self.logprobs_mode == "raw_logits" else logits.log_softmax(0)

        drawn = int(torch.multinomial((logits / body["temperature"]).softmax(0), 1))
        chosen = body.get("logprob_token_ids") if self.knows_token_ids else None
        listed = [drawn, *(chosen or logits.topk(body["logprobs"]).indices.tolist())]
        top = {f"token_id:{token}": max(float(scores[token]), -9999.0) for token in listed}
        assert body["return_tokens_as_token_ids"]
        usage = {"prompt_tokens": len(body["prompt"]), "completion_tokens": 1}
        return {"model": body["model"], "choices": [{"logprobs": {"top_logprobs": [top]}}], "usage": usage}

    def chat(self, body):
        raise BadRequest('"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set')

    def _next_logits(self, prompt):
        """The cache holds the last prompt alone, so it shows whether requests come in a good order."""
        kept = min(len(commonprefix([prompt, self._cached])), len(prompt) - 1)  # noqa: RUF071 (tokens)
        if kept < len(self._cached):
            self._cache.crop(kept - len(self._cached))
        self._cached = prompt
        self.prompts.append(prompt)
        self.computed.append(len(prompt) - kept)
        with torch.inference_mode():
            new = torch.tensor([prompt[kept:]])
            return self.network(new, cache=self._cache, logits_to_keep=1).logits[0, -1]

    def _answer(self, path, body):
        routes = {
            "/tokenize": self.tokenize,
            "/detokenize": self.detokenize,
            "/v1/completions": self.complete,
            "/v1/chat/completions": self.chat,
        }
        if path not in routes:
            return 404, {"detail": "Not Found"}
        if path == "/v1/completions" and self.failures and (status := self.failures.pop(0)):
            return status, {"error": {"message": "The engine is busy."}}
        try:
            return 200, routes[path](body)
        except BadRequest as error:
            return 400, {"error": {"message": str(error), "type": "BadRequestError", "code": 400}}

    def _handler(self):
        lookalike = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                with lookalike._lock:
                    status, answer = lookalike._answer(self.path, body)
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(answer).encode())

            def log_message(self, *_):
                pass

        return Handler
