"""A small retrieval assistant: BM25 over the sentences of XQuAD's English passages."""

import json
import re
from pathlib import Path

from openai import OpenAI
from rank_bm25 import BM25Okapi

articles = json.loads(Path("xquad.en.json").read_text(encoding="utf-8"))["data"]
paragraphs = [each["context"] for article in articles for each in article["paragraphs"]]
PASSAGES = [sentence for text in paragraphs for sentence in re.split(r"(?<=\.) (?=[A-Z])", text)]


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


index, client = BM25Okapi([words(passage) for passage in PASSAGES]), OpenAI()


def answer(prompt: str, params: dict[str, int]) -> dict[str, object]:
    found = index.get_top_n(words(prompt), PASSAGES, n=params["top_k"])
    sources = "\n".join(found)
    question = f"Sources:\n{sources}\n\nAnswer in a few words: {prompt}"
    response = client.chat.completions.create(
        model="smollm2:360m",
        messages=[{"role": "user", "content": question}],
        temperature=0,
        max_tokens=100,
    )
    return {"reply": response.choices[0].message.content, "context": found}
