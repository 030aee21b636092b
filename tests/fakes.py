"""An Ollama server on loopback that answers by script, and can lie in every way we know of."""

import asyncio
import json
import threading

from aiohttp import web


def count_tokens(text):
    return len(text.split())


class FakeOllama:
    """Set an attribute, at any time, to change how it behaves."""

    def __init__(self):
        self.answer = lambda prompt: "OK"
        """From the templated prompt to the reply. None stands for one that hits the limit."""
        self.tamper = lambda messages: messages
        """What happens to the messages on their way to the model."""
        self.fail = lambda body: None
        """An HTTP status with which to refuse this request."""
        self.before = lambda body: None
        """Called for each request that asks for inference."""
        self.delay = 0.0
        self.digest = "a1" * 32
        self.models = ["fake:latest"]
        self.answers_as = None
        self.window = 8192
        self.silent = False
        self.honours_render = self.honours_truncate = self.renders_tools = True
        self.tool_calls = []
        self.requests = []
        """The body of every request for inference, canaries included."""
        self.port, self.more_routes = 0, []
        self._loop = asyncio.new_event_loop()
        self._runner = None
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def reader(self):
        return {"use": "ollama:fake", "url": self.url, "retries": 0}

    @property
    def cells(self):
        return [body for body in self.requests if is_cell(body)]

    def from_cell(self, number, **changes):
        """Change these attributes once so many cells have come."""

        def change(body):
            if len(self.cells) == number + 1:
                vars(self).update(changes)

        self.before = change

    def start(self):
        """A second start takes the same port."""
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def stop(self):
        if runner := self._runner:
            self._runner = None
            asyncio.run_coroutine_threadsafe(runner.cleanup(), self._loop).result()

    def close(self):
        self.stop()
        self._loop.call_soon_threadsafe(self._loop.stop)

    async def _start(self):
        app = web.Application(client_max_size=1 << 28)
        app.router.add_get("/api/tags", self._tags)
        app.router.add_post("/api/show", self._show)
        app.router.add_post("/api/chat", self._chat)
        app.add_routes(self.more_routes)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()
        self.port = self._runner.addresses[0][1]

    async def _tags(self, request):
        models = [{"name": name, "digest": self.digest} for name in self.models]
        return web.json_response({"models": models})

    async def _show(self, request):
        info = {"general.architecture": "llama", "llama.context_length": self.window}
        return web.json_response({"model_info": info})

    async def _chat(self, request):
        body = json.loads(await request.read())
        rendering = body.get("_debug_render_only") and self.honours_render
        if not rendering:
            self.requests.append(body)
            self.before(body)
            if status := self.fail(body):
                return web.json_response({"error": "scripted failure"}, status=status)
        messages = self.tamper([dict(message) for message in body["messages"]])
        prompt = "".join(f"<|{m['role']}|>\n{m['content']}\n" for m in messages)
        if "tools" in body and self.renders_tools:
            prompt = f"<|tools|>\n{json.dumps(body['tools'])}\n{prompt}"
        model = self.answers_as or body["model"]
        if rendering:
            seen = {} if self.silent else {"rendered_template": prompt}
            return web.json_response({"model": model, "done": False, "_debug_info": seen})
        room = body.get("options", {}).get("num_ctx", self.window)
        if count_tokens(prompt) > room:
            if self.honours_truncate and body.get("truncate") is False:
                error = "the input length exceeds the context length"
                return web.json_response({"error": error}, status=400)
            prompt = " ".join(prompt.split()[-room:])
        reply = self.answer(prompt)
        await asyncio.sleep(self.delay)
        return web.json_response(
            {
                "model": model,
                "message": {
                    "role": "assistant",
                    "content": "and so on" if reply is None else reply,
                    **({"tool_calls": self.tool_calls} if self.tool_calls else {}),
                },
                "done": True,
                "done_reason": "length" if reply is None else "stop",
                "prompt_eval_count": count_tokens(prompt),
                "eval_count": count_tokens(reply or "") + 1,
            }
        )


def is_cell(body):
    """Canaries and probes ask for one token, or for the marker."""
    return body["options"]["num_predict"] > 1 and not question(body).endswith("What is the marker?")


def question(body):
    return body["messages"][-1]["content"]


def record_in(prompt):
    """What a judge is given to grade."""
    return json.loads(prompt.partition("<context>")[2].rpartition("</context>")[0])


def judging(passes):
    """An `answer` for a judge, from a function of the record."""

    def answer(prompt):
        if "Rubric:" not in prompt:
            return "OK"
        verdict = "pass" if passes(record_in(prompt)) else "fail"
        return json.dumps({"reason": "As I see it.", "verdict": verdict})

    return answer
