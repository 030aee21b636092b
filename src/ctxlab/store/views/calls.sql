-- One request to a model, retries included.
SELECT
    wave_id, -- Null for `ctxlab check` and the health check.
    cell_id, -- Null for a gate's canary.
    reader, -- The reader's name.
    kind, -- cell, canary, summary, side or judge; or pipeline for the call of a user's function, whose tokens are in the rows of its model calls.
    attempt, -- Counts from 1 within a cell. Each `rerun` makes a new one.
    turn, -- Counts from 1 within an attempt. Retries share a turn.
    raw.whole_request(request, text, text_id, text_start, text_length, text_at) AS request, -- The exact body that was sent.
    reply, -- The reply's text, without its reasoning. For a tool call with no text, the call as JSON.
    finish, -- stop, length, refusal or tool_call.
    proof, -- The strength of a receipt that passed: rendered or wire, or none for a refusal that came with no token count. Otherwise null.
    delivered, -- Whether the receipt passed. Null for a call that has none.
    failures, -- Each named failure of the receipt, with its detail.
    bundle_digest, -- The bundle that the call was meant to carry.
    render_digest, -- SHA-256 of that bundle's text.
    block_digest, -- SHA-256 of the block as sent: the text in its frame or envelope.
    observed, -- What the observer saw, kept when the receipt fails.
    model_digest, -- The weights that answered. For a hosted model, the name that it gave.
    input_tokens, -- Cached tokens included. Null when unknown.
    cached_tokens, -- Input tokens read from the provider's cache.
    output_tokens, -- Reasoning tokens included.
    reasoning_tokens, -- Output tokens spent on reasoning.
    cost, -- By the reader's `prices`, or else as the server reported it.
    seconds, -- From sending to the whole reply.
    error, -- Why no reply came.
    reused_from, -- The wave that paid for this call, when `--reuse` carried it over.
    make_timestamp((written * 1e6)::BIGINT) AS recorded_at, -- In UTC.
    reasoning, -- What the model wrote before its answer. It is never graded.
    provider -- The host that a router chose.
FROM raw.calls LEFT JOIN raw.texts USING (text_id)
