-- A frozen bundle, once for the whole store.
SELECT
    bundle_digest, -- SHA-256 of its item ids and content in order. For plain text, of the text.
    text, -- Its render.
    tokens, -- The size of the text, as first counted.
    tokenizer, -- The model whose tokenizer counted, or `estimate`.
    render_digest -- SHA-256 of the text.
FROM raw.bundles
QUALIFY row_number() OVER (PARTITION BY bundle_digest ORDER BY tokenizer = 'estimate', written) = 1
