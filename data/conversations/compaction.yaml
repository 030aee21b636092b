# Three standing rules, four unrelated turns, and then a question that one rule answers.
name: compaction
tasks: {suite: long, count: 16, seed: 1}
conditions:
  full: {turns: chores, context: {column: rules}, reply_tokens: 16}
  summary: {turns: chores, context: {column: rules}, reply_tokens: 16, compact: summary, keep: 3}
  reloaded: {turns: chores, context: {column: rules}, reply_tokens: 16, compact: summary, keep: 3, reload: true}
readers:
  smol-360m:
    use: local:HuggingFaceTB/SmolLM2-360M-Instruct
    options: {num_thread: 1, max_tokens: 200, num_ctx: 2048}
concurrency: 1
decision: {margin: 0.20, compare: [[full, summary], [summary, reloaded], [full, reloaded]]}
