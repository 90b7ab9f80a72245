-- Up Migration

CREATE TABLE installation (
  single      boolean PRIMARY KEY DEFAULT true CHECK (single),
  id          uuid NOT NULL DEFAULT gen_random_uuid(),
  signing_key text NOT NULL,
  push_policy text NOT NULL
);

-- Paths sort as bytes, so that a directory's descendants are one range of the index.
CREATE TABLE views (
  path    text COLLATE "C" PRIMARY KEY,
  commit  text NOT NULL,
  tree    text NOT NULL,
  read_at timestamptz NOT NULL DEFAULT now()
) WITH (fillfactor = 50);

CREATE TABLE tombstones (
  path       text COLLATE "C" PRIMARY KEY,
  commit     text NOT NULL,
  tree       text NOT NULL,
  reason     text NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now()
);

-- One chain for each path. A null commit means that there was, or is, no view.
CREATE TABLE reflog (
  id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  path         text COLLATE "C" NOT NULL,
  old_commit   text,
  new_commit   text,
  reason       text NOT NULL,
  operation_id text,
  row_id       bigint,
  at           timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX reflog_path ON reflog (path, id);
CREATE INDEX reflog_commit ON reflog (new_commit);

-- Every ref that is not a view's main. A name is bytes, held one to a character.
CREATE TABLE refs (
  path   text COLLATE "C" NOT NULL,
  name   text COLLATE "C" NOT NULL,
  id     text NOT NULL,
  peeled text,
  PRIMARY KEY (path, name)
);

-- The source commit that each directory was last imported from.
CREATE TABLE imports (
  path   text COLLATE "C" PRIMARY KEY,
  source text NOT NULL
);

-- One row for each attempt, kept for good.
CREATE TABLE operations (
  id            text NOT NULL,
  attempt       integer NOT NULL,
  seq           bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
  kind          text NOT NULL,
  path          text COLLATE "C" NOT NULL,
  requester     text NOT NULL,
  fingerprint   text NOT NULL,
  request       jsonb NOT NULL,
  pushed_commit text,
  state         text NOT NULL DEFAULT 'prepared' CHECK (state IN ('prepared', 'blocked', 'done', 'failed', 'cancelled')),
  verdict       jsonb,
  deadline      timestamptz NOT NULL,
  created_at    timestamptz NOT NULL DEFAULT now(),
  finished_at   timestamptz,
  PRIMARY KEY (id, attempt),
  CHECK ((verdict IS NULL) = (state IN ('prepared', 'blocked')))
);
CREATE UNIQUE INDEX operations_unfinished ON operations (id) WHERE verdict IS NULL;
CREATE INDEX operations_commit ON operations (pushed_commit);
CREATE INDEX operations_path ON operations (path, seq);

-- Admitting, claiming and withdrawing all lock this row first, so that id order is commit order.
CREATE TABLE queue_control (
  single       boolean PRIMARY KEY DEFAULT true CHECK (single),
  paused       boolean NOT NULL DEFAULT false,
  hard_stopped boolean NOT NULL DEFAULT false,
  stop_reason  text
);
INSERT INTO queue_control DEFAULT VALUES;

-- The root as the last round left it. It has its own table so that a committing round does not hold up admission.
CREATE TABLE root_mark (
  single boolean PRIMARY KEY DEFAULT true CHECK (single),
  commit text NOT NULL,
  tree   text NOT NULL
);

CREATE TABLE queue (
  id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  operation_id  text NOT NULL,
  attempt       integer NOT NULL,
  kind          text NOT NULL CHECK (kind IN ('push', 'merge', 'attach')),
  path          text COLLATE "C" NOT NULL,
  requester     text NOT NULL,
  change        jsonb NOT NULL,
  state         text NOT NULL DEFAULT 'queued' CHECK (state IN ('queued', 'running', 'done', 'failed', 'cancelled')),
  outcome       jsonb,
  superseded_by bigint,
  -- Its workflow has gone to sleep, and wants a signal.
  parked        boolean NOT NULL DEFAULT false,
  round_id      uuid,
  root_commit   text,
  root_tree     text,
  deadline      timestamptz NOT NULL,
  admitted_at   timestamptz NOT NULL DEFAULT now(),
  claimed_at    timestamptz,
  CHECK ((outcome IS NULL) = (state IN ('queued', 'running')))
);
CREATE INDEX queue_active ON queue (id) WHERE outcome IS NULL;
CREATE INDEX queue_attempt ON queue (operation_id, attempt, id);
CREATE UNIQUE INDEX queue_active_operation ON queue (operation_id) WHERE outcome IS NULL;
CREATE UNIQUE INDEX queue_active_push ON queue (path) WHERE outcome IS NULL AND kind = 'push';

-- Tokens from settings are mirrored here without their secrets, so that any worker can check one as it lands a row.
CREATE TABLE tokens (
  name        text PRIMARY KEY,
  kind        text NOT NULL,
  paths       text[] NOT NULL,
  roles       text[] NOT NULL,
  secret_hash bytea UNIQUE,
  created_at  timestamptz NOT NULL DEFAULT now(),
  expires_at  timestamptz,
  revoked_at  timestamptz
);

CREATE TABLE audit_log (
  id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  at           timestamptz NOT NULL DEFAULT clock_timestamp(),
  actor        text NOT NULL,
  action       text NOT NULL,
  path         text COLLATE "C",
  operation_id text,
  detail       jsonb
);

CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE EXCEPTION '% is append-only', TG_TABLE_NAME;
END $$;
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_log EXECUTE FUNCTION refuse_change();

CREATE TABLE outbox (
  id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  event_id   text NOT NULL,
  type       text NOT NULL,
  data       jsonb NOT NULL,
  created_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
