-- Payloads are JSON text: PostgreSQL's jsonb rejects NUL and reorders keys. Times are epoch milliseconds.

-- Every write locks its conversation's row first, so positions follow commit order.
CREATE TABLE conversations (
    id TEXT PRIMARY KEY,
    last_position BIGINT NOT NULL,
    last_seq BIGINT NOT NULL,
    data TEXT,
    parent TEXT,
    directory TEXT,
    updated_at BIGINT
);
CREATE INDEX conversations_by_time ON conversations (updated_at, id) WHERE directory IS NOT NULL;
CREATE INDEX conversations_by_directory ON conversations (directory, updated_at, id) WHERE directory IS NOT NULL;
CREATE INDEX conversations_by_parent ON conversations (parent) WHERE parent IS NOT NULL;

-- due_at is when a job may next be claimed: for a running job, the end of its lease. It is null for
-- a job that is finished, parked without a deadline, or behind another of its conversation.
CREATE TABLE inbound_jobs (
    id TEXT PRIMARY KEY,
    conversation TEXT NOT NULL,
    position BIGINT NOT NULL,
    queue TEXT NOT NULL,
    execution_id TEXT NOT NULL,
    payload TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'pending',
    due_at BIGINT,
    attempts BIGINT NOT NULL DEFAULT 0,
    worker_id TEXT,
    epoch BIGINT NOT NULL DEFAULT 0,
    woken BIGINT NOT NULL DEFAULT 0,
    interrupted TEXT,
    progress TEXT NOT NULL DEFAULT '{}',
    error TEXT,
    active_at BIGINT NOT NULL,
    finished_at BIGINT
);
CREATE INDEX inbound_jobs_due ON inbound_jobs (queue, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX inbound_jobs_unfinished ON inbound_jobs (conversation, position) WHERE finished_at IS NULL;
CREATE INDEX inbound_jobs_dead ON inbound_jobs (queue, finished_at) WHERE status = 'dead';
CREATE INDEX inbound_jobs_by_conversation ON inbound_jobs (conversation);

CREATE TABLE outbound_jobs (
    id TEXT PRIMARY KEY,
    conversation TEXT NOT NULL,
    position BIGINT NOT NULL,
    queue TEXT NOT NULL,
    execution_id TEXT NOT NULL,
    payload TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'pending',
    due_at BIGINT,
    attempts BIGINT NOT NULL DEFAULT 0,
    worker_id TEXT,
    epoch BIGINT NOT NULL DEFAULT 0,
    woken BIGINT NOT NULL DEFAULT 0,
    interrupted TEXT,
    progress TEXT NOT NULL DEFAULT '{}',
    error TEXT,
    active_at BIGINT NOT NULL,
    finished_at BIGINT
);
CREATE INDEX outbound_jobs_due ON outbound_jobs (queue, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX outbound_jobs_unfinished ON outbound_jobs (conversation, position) WHERE finished_at IS NULL;
CREATE INDEX outbound_jobs_dead ON outbound_jobs (queue, finished_at) WHERE status = 'dead';

CREATE TABLE messages (
    conversation TEXT NOT NULL,
    id TEXT NOT NULL,
    position BIGINT NOT NULL,
    data TEXT NOT NULL,
    PRIMARY KEY (conversation, id)
);
CREATE INDEX messages_in_order ON messages (conversation, position);

CREATE TABLE tool_steps (
    job_id TEXT NOT NULL,
    key TEXT NOT NULL,
    done BIGINT NOT NULL,
    output TEXT NOT NULL,
    PRIMARY KEY (job_id, key)
);

CREATE TABLE approvals (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    conversation TEXT NOT NULL,
    job_id TEXT NOT NULL,
    position BIGINT NOT NULL,
    request TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'pending',
    decision TEXT,
    expires_at BIGINT
);
CREATE INDEX approvals_by_job ON approvals (job_id);

-- A server numbers its own stream; no cursor rests on a database sequence.
CREATE TABLE events (
    stream TEXT NOT NULL,
    number BIGINT NOT NULL,
    conversation TEXT NOT NULL,
    type TEXT NOT NULL,
    created BIGINT NOT NULL,
    data TEXT NOT NULL,
    PRIMARY KEY (stream, number)
);
CREATE INDEX events_by_conversation ON events (conversation);
CREATE INDEX events_usage ON events (created) WHERE type = 'session.usage.recorded';
