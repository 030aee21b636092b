# 14 pairs of twins × (none + 6 strategies × 3 budgets). The suite supplies the conditions.
name: ladder
tasks: {suite: ladder, count: 14, seed: 1}
readers:
  SmolLM2-360M:
    use: local:HuggingFaceTB/SmolLM2-360M-Instruct
    options: {max_tokens: 120, num_thread: 1}
