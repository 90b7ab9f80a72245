-- Up Migration

-- ==== The trunk ====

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
CREATE INDEX reflog_operation ON reflog (operation_id) WHERE operation_id IS NOT NULL;
-- The steps that may bring in history which the database does not list.
CREATE INDEX reflog_anchor ON reflog (path, id) WHERE old_commit IS NULL OR reason <> 'landed';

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

-- A mounted repository has no view. Its refs are in `refs`, and the root holds the tree of the one named here.
CREATE TABLE mounts (
  path text COLLATE "C" PRIMARY KEY,
  head text NOT NULL
);

-- A path runs from the root, so a file has one lock whichever directory it is seen from.
CREATE TABLE lfs_locks (
  id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  path      text COLLATE "C" NOT NULL UNIQUE,
  owner     text NOT NULL,
  locked_at timestamptz NOT NULL DEFAULT now()
);

-- ==== Operations and the queue ====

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
-- Nearly every operation is done, so asking for the others must not read them all.
CREATE INDEX operations_not_done ON operations (state, seq) WHERE state <> 'done';
-- While it holds up landings, GC reads only the operations that finished since it last looked.
CREATE INDEX operations_done ON operations (finished_at) WHERE state = 'done';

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

-- Admit and claim run inside the database, so that the control row is never locked while a busy client is awaited.

-- Gives the attempt's row after `follows`, making it if need be; else the attempt's verdict; else why not.
-- A row that follows another has a deadline of its own, and one that follows a clash is refused by nothing.
CREATE FUNCTION admit_row(
  op_id text, op_attempt integer, row_kind text, row_change jsonb, follows bigint, max_depth integer, wait_seconds float8,
  OUT row_id bigint, OUT verdict jsonb, OUT obstacle text
) LANGUAGE plpgsql AS $$
DECLARE
  control queue_control;
  op      operations;
BEGIN
  SELECT * INTO control FROM queue_control FOR UPDATE;
  SELECT max(id) INTO row_id FROM queue WHERE operation_id = op_id AND attempt = op_attempt AND id > coalesce(follows, 0);
  IF row_id IS NOT NULL THEN RETURN; END IF;
  SELECT * INTO STRICT op FROM operations WHERE id = op_id AND attempt = op_attempt FOR UPDATE;
  verdict := op.verdict;
  IF verdict IS NOT NULL THEN RETURN; END IF;

  obstacle := CASE
    WHEN follows IS NOT NULL AND op.state <> 'blocked' THEN NULL
    WHEN follows IS NULL AND op.deadline <= clock_timestamp() THEN 'late'
    WHEN control.hard_stopped THEN 'stopped'
    WHEN control.paused THEN 'paused'
    WHEN (SELECT count(*) FROM queue WHERE outcome IS NULL) >= max_depth THEN 'full'
    WHEN row_kind = 'push' AND EXISTS (SELECT FROM queue WHERE outcome IS NULL AND kind = 'push' AND path = op.path) THEN 'busy'
  END;
  IF obstacle IS NOT NULL THEN RETURN; END IF;

  IF follows IS NOT NULL THEN
    UPDATE operations SET state = 'prepared', deadline = clock_timestamp() + make_interval(secs => wait_seconds)
    WHERE id = op_id AND attempt = op_attempt RETURNING * INTO op;
  END IF;
  INSERT INTO queue (operation_id, attempt, kind, path, requester, change, deadline)
  VALUES (op_id, op_attempt, row_kind, op.path, op.requester, row_change, op.deadline) RETURNING id INTO row_id;
  IF follows IS NOT NULL THEN UPDATE queue SET superseded_by = row_id WHERE id = follows; END IF;
END $$;

-- Gives the asking row's outcome if it has one; else the age of the round that is running; else a new round, if the
-- queue is not stopped and some row is within its deadline.
CREATE FUNCTION claim_round(
  asking bigint, batch_size integer,
  OUT row_outcome jsonb, OUT running_seconds float8, OUT round uuid
) LANGUAGE plpgsql AS $$
DECLARE
  stopped boolean;
  root    views;
BEGIN
  SELECT hard_stopped INTO stopped FROM queue_control FOR UPDATE;
  SELECT extract(epoch FROM clock_timestamp() - claimed_at) INTO running_seconds
  FROM queue WHERE outcome IS NULL AND state = 'running' LIMIT 1;
  SELECT outcome INTO row_outcome FROM queue WHERE id = asking;
  IF stopped OR running_seconds IS NOT NULL OR row_outcome IS NOT NULL THEN RETURN; END IF;

  SELECT * INTO root FROM views WHERE path = '/';
  round := gen_random_uuid();
  UPDATE queue
  SET state = 'running', round_id = round, claimed_at = clock_timestamp(), root_commit = root.commit, root_tree = root.tree
  WHERE id = ANY (ARRAY(SELECT id FROM queue WHERE outcome IS NULL AND deadline > clock_timestamp() ORDER BY id LIMIT batch_size));
  IF NOT FOUND THEN round := NULL; END IF;
END $$;

-- Temporal lists a worker for minutes after its death, so readiness asks here. Nothing else depends on it.
CREATE UNLOGGED TABLE workers (
  id      uuid PRIMARY KEY,
  name    text NOT NULL,
  seen_at timestamptz NOT NULL DEFAULT now()
);

-- ==== Tokens and the audit log ====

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
-- Without this, a session that claims to be a replica would skip the trigger.
ALTER TABLE audit_log ENABLE ALWAYS TRIGGER append_only;

-- ==== Proposals ====

CREATE TABLE proposals (
  id             bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  path           text COLLATE "C" NOT NULL,
  owner          text NOT NULL,
  topic          text,
  stage          text NOT NULL DEFAULT 'active' CHECK (stage IN ('active', 'integrated', 'closed')),
  revision       integer NOT NULL DEFAULT 1,
  head           text NOT NULL,
  -- These four describe the head as it was published. `files` is only the first of them, for warnings of overlap.
  title          text NOT NULL,
  base           text,
  commits        text[] NOT NULL,
  files          text[] NOT NULL,
  -- The rest belong to the head, and a new head clears them.
  provenance     jsonb,
  integrators    text[] NOT NULL DEFAULT '{}',
  fence          bigint,
  integration_id text,
  missing        jsonb NOT NULL DEFAULT '[]',
  candidates     jsonb NOT NULL DEFAULT '[]',
  landed_commit  text,
  created_at     timestamptz NOT NULL DEFAULT now(),
  updated_at     timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX proposals_active ON proposals (path, owner) WHERE stage = 'active';
CREATE UNIQUE INDEX proposals_topic ON proposals (path, owner, topic) WHERE stage = 'active';
CREATE INDEX proposals_owner ON proposals (path, owner, id);

-- An active proposal's state is that of its integration, however that was ended, so the two cannot disagree.
CREATE VIEW proposal_states AS
SELECT proposals.*, integration.verdict->'refusal' AS refusal, CASE
    WHEN stage <> 'active' THEN stage
    WHEN integration.state = 'blocked' THEN 'blocked'
    WHEN integration.state = 'failed' THEN 'rejected'
    ELSE 'open'
  END AS state
FROM proposals LEFT JOIN LATERAL (
  SELECT state, verdict FROM operations WHERE id = integration_id ORDER BY attempt DESC LIMIT 1
) integration ON true;

-- Who first published each commit. Building on someone's draft does not make its commits one's own.
CREATE TABLE commit_pushers (
  commit text PRIMARY KEY,
  name   text NOT NULL,
  kind   text NOT NULL
);

-- Commits that entered a view beside its first-parent line, and the merge or squash that brought them.
CREATE TABLE merged_commits (
  path   text COLLATE "C" NOT NULL,
  commit text NOT NULL,
  via    text NOT NULL,
  PRIMARY KEY (path, commit, via)
);

-- ==== Policy ====

CREATE TABLE policies (
  path       text COLLATE "C" NOT NULL,
  version    integer NOT NULL,
  is_current boolean NOT NULL DEFAULT true,
  document   jsonb NOT NULL,
  author     text NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (path, version)
);
CREATE UNIQUE INDEX policies_current ON policies (path) WHERE is_current;

CREATE TABLE reviews (
  id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  proposal_id bigint NOT NULL REFERENCES proposals,
  head        text NOT NULL,
  reviewer    text NOT NULL,
  decision    text NOT NULL CHECK (decision IN ('approve', 'request-changes')),
  comment     text,
  created_at  timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX reviews_head ON reviews (head);
CREATE INDEX reviews_proposal ON reviews (proposal_id);

-- `statement` is the exact text that was signed, so that anyone can verify it again.
CREATE TABLE attestations (
  id             bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  proposal_id    bigint NOT NULL REFERENCES proposals,
  path           text COLLATE "C" NOT NULL,
  policy_version integer NOT NULL,
  check_name     text NOT NULL,
  issuer         text NOT NULL,
  subject        text NOT NULL,
  passed         boolean NOT NULL,
  issued_at      timestamptz NOT NULL,
  statement      text NOT NULL,
  signature      text NOT NULL UNIQUE
);
CREATE INDEX attestations_subject ON attestations (subject);
CREATE INDEX attestations_proposal ON attestations (proposal_id);

-- The id is also the fencing token. Leases are taken under the write lock, so ids rise in the order of taking.
CREATE TABLE leases (
  id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  scope      text COLLATE "C" NOT NULL,
  mode       text NOT NULL CHECK (mode IN ('soft', 'exclusive')),
  holder     text NOT NULL,
  reason     text,
  expires_at timestamptz NOT NULL
);
CREATE INDEX leases_scope ON leases (scope);

-- ==== Events and the file index ====

CREATE TABLE outbox (
  id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  event_id   text NOT NULL,
  type       text NOT NULL,
  data       jsonb NOT NULL,
  created_at timestamptz NOT NULL DEFAULT clock_timestamp()
);

-- Numbers have no gaps, and a number is visible only after all those before it.
CREATE TABLE events (
  number      bigint PRIMARY KEY,
  id          text NOT NULL,
  type        text NOT NULL,
  data        jsonb NOT NULL,
  created_at  timestamptz NOT NULL,
  numbered_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX events_age ON events (numbered_at, number);

-- The last event that was numbered, that the server has itself acted on, and that retention has removed.
CREATE TABLE event_marks (
  single   boolean PRIMARY KEY DEFAULT true CHECK (single),
  numbered bigint NOT NULL DEFAULT 0,
  handled  bigint NOT NULL DEFAULT 0,
  expired  bigint NOT NULL DEFAULT 0
);
INSERT INTO event_marks DEFAULT VALUES;

-- Moves the oldest committed events out of the outbox, and gives how many. The marks' row lock keeps two callers apart.
CREATE FUNCTION number_events(batch_size integer, OUT moved bigint) LANGUAGE plpgsql AS $$
DECLARE
  last bigint;
BEGIN
  moved := 0;
  IF NOT EXISTS (SELECT FROM outbox) THEN RETURN; END IF;
  SELECT numbered INTO last FROM event_marks FOR UPDATE;
  WITH taken AS (
    DELETE FROM outbox WHERE id = ANY (ARRAY(SELECT id FROM outbox ORDER BY id LIMIT batch_size)) RETURNING *
  )
  INSERT INTO events (number, id, type, data, created_at)
  SELECT last + row_number() OVER (ORDER BY id), event_id, type, data, created_at FROM taken ORDER BY id;
  GET DIAGNOSTICS moved = ROW_COUNT;
  UPDATE event_marks SET numbered = last + moved;
  PERFORM pg_notify('trunkline', '* events');
END $$;

-- Whoever adds an event wakes the drain, in every process, by committing.
CREATE FUNCTION announce_outbox() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  PERFORM pg_notify('trunkline', '* outbox');
  RETURN NULL;
END $$;
CREATE TRIGGER announce AFTER INSERT ON outbox EXECUTE FUNCTION announce_outbox();

-- How far each receiver has got. Its address and secret are in the settings alone.
CREATE TABLE webhooks (
  name          text PRIMARY KEY,
  position      bigint NOT NULL,
  missed        bigint NOT NULL DEFAULT 0,
  failures      integer NOT NULL DEFAULT 0,
  last_error    text,
  last_error_at timestamptz
);

-- A key is the path's bytes. A path too long for an index has a shortened key, and is kept whole beside it.
CREATE TABLE files (
  key       bytea PRIMARY KEY,
  long_path bytea,
  blob      bytea NOT NULL
);
CREATE INDEX files_blob ON files (blob, key);

-- The root that `files` describes: at first, the empty tree.
CREATE TABLE files_mark (
  single boolean PRIMARY KEY DEFAULT true CHECK (single),
  commit text,
  tree   text NOT NULL DEFAULT '4b825dc642cb6eb9a060e54bf8d69288fbee4904'
);
INSERT INTO files_mark DEFAULT VALUES;

-- ==== Worktrees ====

CREATE TABLE worktree_hosts (
  name    text PRIMARY KEY,
  seen_at timestamptz NOT NULL
);

-- The journal of a create, then the registry's row, then for good the receipt. The id is that of the create.
CREATE TABLE worktrees (
  id          text PRIMARY KEY,
  seq         bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
  state       text NOT NULL DEFAULT 'prepared' CHECK (state IN ('prepared', 'added', 'active', 'retiring', 'archived')),
  owner       text NOT NULL,
  host        text NOT NULL,
  path        text COLLATE "C",
  repo        text,
  family      text NOT NULL,
  directory   text NOT NULL,
  branch      text NOT NULL,
  base        text NOT NULL,
  base_commit text NOT NULL,
  holder      text,
  held_until  timestamptz,
  tombstone   jsonb,
  created_at  timestamptz NOT NULL DEFAULT now(),
  CHECK ((path IS NULL) <> (repo IS NULL))
);
CREATE UNIQUE INDEX worktrees_directory ON worktrees (host, directory) WHERE state <> 'archived';

-- One for each unfinished change that its host has authorised. `identity` is the directories as they were then.
CREATE TABLE worktree_tickets (
  operation_id text PRIMARY KEY,
  seq          bigint NOT NULL,
  host         text NOT NULL,
  family       text NOT NULL,
  identity     jsonb NOT NULL
);
CREATE INDEX worktree_tickets_order ON worktree_tickets (host, family, seq);

-- The change that is through each family's gate.
CREATE TABLE worktree_gates (
  host         text NOT NULL,
  family       text NOT NULL,
  operation_id text NOT NULL UNIQUE REFERENCES worktree_tickets ON DELETE CASCADE,
  PRIMARY KEY (host, family)
);

-- Whoever gives a change its verdict also frees its place. One that is through the gate runs to its own end.
CREATE FUNCTION leave_worktree_gate() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF (NEW.state = 'cancelled' OR NEW.verdict #>> '{refusal,code}' = 'DEADLINE_EXCEEDED')
     AND EXISTS (SELECT FROM worktree_gates WHERE operation_id = NEW.id) THEN
    RETURN NULL;
  END IF;
  DELETE FROM worktree_tickets WHERE operation_id = NEW.id;
  RETURN NEW;
END $$;
CREATE TRIGGER leave_worktree_gate BEFORE UPDATE OF verdict ON operations FOR EACH ROW
  WHEN (OLD.kind LIKE '%Worktree' AND OLD.verdict IS NULL AND NEW.verdict IS NOT NULL)
  EXECUTE FUNCTION leave_worktree_gate();
