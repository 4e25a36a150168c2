-- Times are RFC 3339 in UTC, with milliseconds, so they sort as text.

CREATE TABLE export_state (
    export_name       TEXT PRIMARY KEY,
    cursor_column     TEXT,
    last_cursor_value TEXT,
    last_run_at       TEXT,
    resume_run_id     TEXT,
    owner_json        TEXT, -- what the cursor belongs to; NULL after `state accept`
    position_json     TEXT
);

-- Sorted 128-bit hashes: an export's overlap, or the unique columns of a chunk.
CREATE TABLE hash_block (
    kind  TEXT NOT NULL,
    owner TEXT NOT NULL,
    item  INTEGER NOT NULL,
    seq   INTEGER NOT NULL,
    block BLOB NOT NULL,
    PRIMARY KEY (kind, owner, item, seq)
);

-- A run that is not yet withdrawn, or published and reported.
CREATE TABLE open_run (
    run_id      TEXT PRIMARY KEY,
    export_name TEXT NOT NULL,
    plan_hash   TEXT NOT NULL,
    started_at  TEXT NOT NULL,
    amends      INTEGER NOT NULL,
    committed   INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE run_status (
    run_id        TEXT NOT NULL,
    export_name   TEXT NOT NULL,
    prefix        TEXT NOT NULL,
    bucket        TEXT NOT NULL,
    status        TEXT NOT NULL,
    row_count     INTEGER NOT NULL,
    manifest_json TEXT, -- until the run is closed
    PRIMARY KEY (run_id, prefix)
);
CREATE INDEX run_status_by_export ON run_status (export_name);

-- The files of open runs, and of each export's latest checkpointed run.
CREATE TABLE part (
    run_id         TEXT NOT NULL,
    prefix         TEXT NOT NULL,
    name           TEXT NOT NULL,
    task           INTEGER NOT NULL,
    status         TEXT NOT NULL, -- reserved, committed or replaced
    row_count      INTEGER NOT NULL DEFAULT 0,
    bytes          INTEGER NOT NULL DEFAULT 0,
    fingerprint    TEXT NOT NULL DEFAULT '',
    md5            TEXT NOT NULL DEFAULT '',
    value_checksum TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (run_id, prefix, name)
);
CREATE INDEX part_by_task ON part (run_id, task);

CREATE TABLE file_log (
    id          INTEGER PRIMARY KEY,
    run_id      TEXT NOT NULL,
    export_name TEXT NOT NULL,
    file_name   TEXT NOT NULL,
    row_count   INTEGER NOT NULL,
    bytes       INTEGER NOT NULL,
    format      TEXT NOT NULL,
    compression TEXT NOT NULL,
    created_at  TEXT NOT NULL
);
CREATE INDEX file_log_by_run ON file_log (run_id, file_name);

CREATE TABLE chunk_run (
    run_id             TEXT PRIMARY KEY,
    export_name        TEXT NOT NULL,
    plan_hash          TEXT NOT NULL,
    layout_hash        TEXT NOT NULL,
    status             TEXT NOT NULL,
    max_chunk_attempts INTEGER NOT NULL,
    created_at         TEXT NOT NULL,
    updated_at         TEXT NOT NULL
);
CREATE UNIQUE INDEX one_chunk_run_in_progress ON chunk_run (export_name) WHERE status = 'in_progress';

CREATE TABLE chunk_task (
    run_id       TEXT NOT NULL,
    chunk_index  INTEGER NOT NULL,
    status       TEXT NOT NULL,
    start_key    TEXT NOT NULL,
    end_key      TEXT NOT NULL,
    attempts     INTEGER NOT NULL DEFAULT 0,
    rows_written INTEGER,
    file_name    TEXT,
    last_error   TEXT,
    range_json   TEXT NOT NULL,
    tally_json   TEXT,
    PRIMARY KEY (run_id, chunk_index)
);

CREATE TABLE export_progression (
    export_name                TEXT PRIMARY KEY,
    last_committed_strategy    TEXT,
    last_committed_cursor      TEXT,
    last_committed_chunk_index INTEGER,
    last_committed_run_id      TEXT,
    last_committed_at          TEXT,
    last_verified_strategy     TEXT,
    last_verified_cursor       TEXT,
    last_verified_chunk_index  INTEGER,
    last_verified_run_id       TEXT,
    last_verified_at           TEXT
);

CREATE TABLE export_schema (export_name TEXT PRIMARY KEY, columns_json TEXT NOT NULL);

CREATE TABLE export_shape (
    export_name  TEXT NOT NULL,
    column_name  TEXT NOT NULL,
    max_byte_len INTEGER NOT NULL,
    PRIMARY KEY (export_name, column_name)
);

CREATE TABLE export_metrics (
    id             INTEGER PRIMARY KEY,
    export_name    TEXT NOT NULL,
    run_id         TEXT NOT NULL,
    run_at         TEXT NOT NULL,
    duration_ms    INTEGER NOT NULL,
    total_rows     INTEGER NOT NULL,
    peak_rss_mb    INTEGER NOT NULL,
    status         TEXT NOT NULL,
    error_message  TEXT,
    tuning_profile TEXT NOT NULL,
    format         TEXT NOT NULL,
    mode           TEXT NOT NULL,
    files_produced INTEGER NOT NULL,
    bytes_written  INTEGER NOT NULL,
    retries        INTEGER NOT NULL,
    validated      INTEGER,
    schema_changed INTEGER,
    reconciled     INTEGER,
    source_count   INTEGER,
    quality_passed INTEGER,
    batch_size     INTEGER NOT NULL,
    parallel       INTEGER NOT NULL,
    skip_reason    TEXT,
    error_class    INTEGER
);
CREATE INDEX export_metrics_by_export ON export_metrics (export_name);

CREATE TABLE run_journal (
    run_id       TEXT PRIMARY KEY,
    export_name  TEXT NOT NULL,
    finished_at  TEXT NOT NULL,
    journal_json TEXT NOT NULL
);
CREATE INDEX run_journal_by_export ON run_journal (export_name, finished_at);

CREATE TABLE export_harm (run_id TEXT NOT NULL, export_name TEXT NOT NULL, metric TEXT NOT NULL, delta INTEGER NOT NULL);

CREATE TABLE run_aggregate (
    run_aggregate_id TEXT NOT NULL,
    started_at       TEXT NOT NULL,
    finished_at      TEXT NOT NULL,
    total_exports    INTEGER NOT NULL,
    success_count    INTEGER NOT NULL,
    failed_count     INTEGER NOT NULL,
    skipped_count    INTEGER NOT NULL,
    total_rows       INTEGER NOT NULL,
    total_files      INTEGER NOT NULL,
    total_bytes      INTEGER NOT NULL
);
