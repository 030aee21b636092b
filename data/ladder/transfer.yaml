# The tight budget on a second model. It shares the first one's tokenizer, and so gets its bundles.
name: ladder-transfer
tasks: {suite: ladder, count: 14, seed: 1}
conditions:
  none:
  dump-tight: {strategy: dump, pool: {column: pool}, budget: 70}
  top_k-tight: {strategy: top_k, pool: {column: pool}, budget: 70}
  weighted-tight: {strategy: weighted, pool: {column: pool}, budget: 70}
  gated-tight: {strategy: gated, pool: {column: pool}, budget: 70}
  compiler-tight: {strategy: compiler, pool: {column: pool}, budget: 70}
  oracle-tight: {strategy: oracle, pool: {column: pool}, budget: 70}
control: oracle-tight
decision: {compare: [[none, oracle-tight], [gated-tight, compiler-tight]]}
readers:
  SmolLM2-1.7B:
    use: local:HuggingFaceTB/SmolLM2-1.7B-Instruct
    options: {max_tokens: 120, num_thread: 1}
