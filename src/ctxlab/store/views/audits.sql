-- A stretch of an audited conversation, from its start or a compaction to the next compaction.
SELECT
    content ->> 'conversation' AS conversation, -- The agent's own id. A subagent has its own.
    content ->> 'agent' AS agent, -- claude-code or codex.
    content ->> 'log' AS log, -- The file that was read.
    (content ->> 'stretch')::INTEGER AS stretch, -- Counts from 0 within the log.
    (content ->> 'compacted')::BOOLEAN AS compacted, -- Whether it began with a compaction that no other log of the audit accounts for.
    try_cast(content ->> 'compacted_at' AS TIMESTAMP) AS compacted_at, -- In UTC.
    content ->> 'trigger' AS trigger, -- auto or manual. Null for Codex, which does not say.
    content ->> 'first_write' AS first_write, -- The first file that was changed. Null when none was.
    (content -> 'reread')::VARCHAR[] AS reread, -- Rule files that the model read in full before that write. These four lists are null without a compaction, a write and a `--rule`.
    (content -> 'reloaded')::VARCHAR[] AS reloaded, -- Rule files that the program attached instead.
    (content -> 'partly')::VARCHAR[] AS partly, -- Rule files that were read, but not provably in full.
    (content -> 'unseen')::VARCHAR[] AS unseen, -- Rule files of which the log shows no read.
    (content ->> 'blocks')::INTEGER AS blocks, -- Changes that `ctxlab guard` blocked.
    (content ->> 'calls')::INTEGER AS calls, -- Requests to the model whose tokens were logged.
    (content ->> 'input_tokens')::BIGINT AS input_tokens, -- Cached tokens and cache writes included. Null when unknown.
    (content ->> 'cached_tokens')::BIGINT AS cached_tokens, -- Input tokens read from the provider's cache.
    (content ->> 'cache_write_tokens')::BIGINT AS cache_write_tokens, -- Input tokens written to that cache.
    (content ->> 'output_tokens')::BIGINT AS output_tokens, -- Reasoning tokens included.
    (content ->> 'reasoning_tokens')::BIGINT AS reasoning_tokens, -- Output tokens spent on reasoning.
    (content ->> 'damaged_lines')::INTEGER AS damaged_lines, -- Lines that could not be parsed.
    (content ->> 'unknown_lines')::INTEGER AS unknown_lines, -- Lines of a kind that ctxlab does not know.
    make_timestamp((written * 1e6)::BIGINT) AS audited_at -- In UTC. Only a conversation's latest audit is shown.
FROM raw.notes
WHERE topic = 'audit'
QUALIFY (content ->> 'audit')
    = arg_max(content ->> 'audit', written) OVER (PARTITION BY content ->> 'conversation')
