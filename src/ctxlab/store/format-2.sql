-- Format 2.
ALTER TABLE raw.calls ADD COLUMN reasoning VARCHAR;
ALTER TABLE raw.calls ADD COLUMN provider VARCHAR;
ALTER TABLE raw.calls ADD COLUMN cache_write_tokens BIGINT;
ALTER TABLE raw.calls ADD COLUMN facts JSON;
ALTER TABLE raw.gates ADD COLUMN form JSON;
-- With a text_id, `request` lacks `text_length` characters at `text_at`. They are in that text, from
-- `text_start`. Both count from 0.
CREATE TABLE raw.texts (text_id BIGINT, text VARCHAR);
ALTER TABLE raw.calls ADD COLUMN text_id BIGINT;
ALTER TABLE raw.calls ADD COLUMN text_start BIGINT;
ALTER TABLE raw.calls ADD COLUMN text_length BIGINT;
ALTER TABLE raw.calls ADD COLUMN text_at BIGINT;
CREATE MACRO raw.whole_request(request, text, text_id, text_start, text_length, text_at) AS if(
    text_id IS NULL,
    request,
    left(request, text_at) || substr(text, text_start + 1, text_length) || substr(request, text_at + 1)
);
