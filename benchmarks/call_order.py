"""What the plan's order saves on a real Ollama, against a plain shuffle of the same requests.

python benchmarks/call_order.py
"""

import json
import random
import time
from urllib.request import urlopen

from ctxlab.bundles.filler import same_shape
from ctxlab.bundles.tokens import estimate
from ctxlab.core.design import Arm, Design
from ctxlab.core.task import Task
from ctxlab.experiment.order import shuffle_into_blocks, slots
from ctxlab.servers import local_model, ollama_server

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SHAPE = "Each service has an owner, a port and a day on which it is released.\n" * 18


def main() -> None:
    url = ollama_server.ensure()
    model = local_model.ensure_model(MODEL, url)
    contexts = {f"c{seed}": same_shape(SHAPE, estimate, seed) for seed in range(4)}
    tasks = [Task(id=str(n), prompt=f"Who owns service {n}?") for n in range(8)]
    design = Design(arms=tuple(Arm(name=name) for name in contexts))
    planned = list(slots(shuffle_into_blocks(tasks, 0), design))

    def send(system: str, user: str) -> int:
        messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
        options = {"temperature": 0, "num_predict": 8, "num_thread": 1}
        body = {"model": model, "messages": messages, "stream": False, "options": options}
        with urlopen(f"{url}/api/chat", json.dumps(body).encode()) as reply:
            return int(json.load(reply)["prompt_eval_count"])

    for name, order in (("planned", planned), ("shuffled", random.Random(0).sample(planned, 32))):
        send("", "This loads the model, and empties its cache.")
        started = time.perf_counter()
        tokens = [send(contexts[slot.condition], tasks[slot.task].prompt) for slot in order]
        seconds = time.perf_counter() - started
        print(f"{name}: {len(order)} calls of {sum(tokens) // len(order)} tokens, {seconds:.1f} s")


if __name__ == "__main__":
    main()
