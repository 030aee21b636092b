# Run: ctxlab ablate data/ablation/experiment.yaml --condition handbook
name: handbook
tasks: tasks.csv
grader: contains
instructions: Answer the question from the handbook, in one short sentence.
placement: user
conditions:
  none:
  handbook: handbook.md
readers:
  small:
    use: local:HuggingFaceTB/SmolLM2-360M-Instruct
    options: {num_thread: 1, max_tokens: 48, stop: ["."]}
concurrency: 1
