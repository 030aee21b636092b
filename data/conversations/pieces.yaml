# The same words in one message, or in five: the aim, three rules and the question.
name: pieces
tasks: {suite: long, count: 16, seed: 1}
conditions:
  whole: {turns: pieces, whole: true}
  pieces: {turns: pieces, reply_tokens: 32}
readers:
  smol-360m:
    use: local:HuggingFaceTB/SmolLM2-360M-Instruct
    options: {num_thread: 1, max_tokens: 200, num_ctx: 2048}
concurrency: 1
decision: {margin: 0.20}
