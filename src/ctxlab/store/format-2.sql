-- Format 2.
ALTER TABLE raw.calls ADD COLUMN reasoning VARCHAR;
ALTER TABLE raw.calls ADD COLUMN provider VARCHAR;
ALTER TABLE raw.calls ADD COLUMN cache_write_tokens BIGINT;
ALTER TABLE raw.gates ADD COLUMN form JSON;
