# One invented fact, buried in filler of four lengths at three depths.
name: length
tasks: lookups.csv # the 24 lookups of {suite: leverage, count: 32, seed: 1}
grader: action
placement: user
instructions: |-
  Answer with one JSON record. Its "action" is set or assign. Its "value" is the number or name asked for.

  Note: The billing service listens on port 81.
  Task: Set the port of billing.
  {"action": "set", "value": "81"}

  Note: The search service is owned by Maria.
  Task: Assign the search ticket to its owner.
  {"action": "assign", "value": "Maria"}
conditions:
  none:
  note: {column: note}
  padded: {pad: note, lengths: [100, 200, 400, 800], depths: [0, 0.5, 1]}
control: note
readers:
  smol-135m:
    use: local:HuggingFaceTB/SmolLM2-135M-Instruct
    options: {num_thread: 1, max_tokens: 96, num_ctx: 2048}
concurrency: 1 # calls in order, so that the server reuses the filler that they share
decision: {margin: 0.20} # 24 tasks cannot show 0.10 even when no score changes
