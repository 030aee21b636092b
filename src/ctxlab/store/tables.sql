-- Private tables, which mirror the journal line for line. Rows are only ever added, and there are
-- no keys: DuckDB's indexes make each ingest ten times slower. Users read the views.
CREATE SCHEMA raw;
CREATE TABLE raw.format (version INTEGER, views VARCHAR);
CREATE TABLE raw.journals (name VARCHAR, ingested BIGINT);

CREATE TABLE raw.waves (
    wave_id VARCHAR, parent_wave_id VARCHAR, name VARCHAR, plan_digest VARCHAR,
    design VARCHAR, settings VARCHAR, plan VARCHAR, written DOUBLE
);
CREATE TABLE raw.statuses (
    wave_id VARCHAR, status VARCHAR, detail VARCHAR, flow_run_id VARCHAR, written DOUBLE
);
CREATE TABLE raw.tasks (
    wave_id VARCHAR, task VARCHAR, family VARCHAR, prompt VARCHAR, expected VARCHAR,
    harmful VARCHAR, grader VARCHAR, control BOOLEAN, columns JSON
);
CREATE TABLE raw.bundles (
    bundle_digest VARCHAR, render_digest VARCHAR, text VARCHAR, tokens BIGINT, tokenizer VARCHAR,
    written DOUBLE
);
CREATE TABLE raw.cells (
    wave_id VARCHAR, cell_id VARCHAR, position INTEGER, block INTEGER, task VARCHAR,
    condition VARCHAR, reader VARCHAR, repeat INTEGER, bundle_digest VARCHAR,
    render_digest VARCHAR, treatment VARCHAR, refusal VARCHAR, construction JSON
);
CREATE TABLE raw.gates (
    wave_id VARCHAR, reader VARCHAR, gate VARCHAR, passed BOOLEAN, detail VARCHAR,
    model_digest VARCHAR, flow_run_id VARCHAR, task_run_id VARCHAR, written DOUBLE
);
CREATE TABLE raw.calls (
    wave_id VARCHAR, cell_id VARCHAR, reader VARCHAR, kind VARCHAR, attempt INTEGER, turn INTEGER,
    repeat INTEGER, request VARCHAR, request_digest VARCHAR, reply VARCHAR, finish VARCHAR,
    proof VARCHAR, delivered BOOLEAN, failures VARCHAR, bundle_digest VARCHAR,
    render_digest VARCHAR, block_digest VARCHAR, observed VARCHAR, model_digest VARCHAR,
    input_tokens BIGINT, cached_tokens BIGINT, output_tokens BIGINT, reasoning_tokens BIGINT,
    cost DOUBLE, seconds DOUBLE, error VARCHAR, reused_from VARCHAR, written DOUBLE
);
-- An imported attempt has no calls, and so carries its own tokens, cost and seconds.
CREATE TABLE raw.attempts (
    wave_id VARCHAR, cell_id VARCHAR, attempt INTEGER, status VARCHAR, score DOUBLE,
    harmful BOOLEAN, reply VARCHAR, action VARCHAR, proof VARCHAR, detail VARCHAR,
    grader_version VARCHAR, facts JSON, reused BOOLEAN, task_run_id VARCHAR,
    input_tokens BIGINT, cached_tokens BIGINT, output_tokens BIGINT, cost DOUBLE, seconds DOUBLE,
    written DOUBLE
);
-- Records that belong to no call or cell, such as an ablation's findings.
CREATE TABLE raw.notes (wave_id VARCHAR, topic VARCHAR, content JSON, written DOUBLE);
