-- Up Migration

-- The inputs of the current policies' checks, so that a landing finds the policies elsewhere that govern it.
CREATE TABLE check_inputs (
  input text COLLATE "C" NOT NULL,
  path  text COLLATE "C" NOT NULL,
  PRIMARY KEY (input, path)
);
CREATE INDEX check_inputs_path ON check_inputs (path);

ALTER TABLE attestations ADD url text, ADD summary text;

-- A blocked integration that waits for checks with trains. With no place it waits for something else too.
CREATE TABLE riders (
  operation_id text PRIMARY KEY,
  attempt      integer NOT NULL,
  proposal_id  bigint NOT NULL,
  parent_id    bigint,
  checks       text[] NOT NULL,
  place        bigint,
  alone        boolean NOT NULL DEFAULT false,
  -- Whether it is due its one early run, or has had it.
  early        text CHECK (early IN ('due', 'given')),
  -- What the planner last told it.
  standing     jsonb,
  since        timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE SEQUENCE rider_places;
CREATE INDEX riders_place ON riders (place) WHERE place IS NOT NULL;

-- A row says that the plan may be out of date. The planner deletes the rows that it saw as it writes its plan.
CREATE TABLE train_news (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY);

CREATE FUNCTION note_train_news() RETURNS void LANGUAGE sql AS $$
  INSERT INTO train_news DEFAULT VALUES;
  SELECT pg_notify('trunkline', '* trains');
$$;

-- However an integration ends, it leaves its train.
CREATE FUNCTION leave_train() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM riders WHERE operation_id = NEW.id;
  IF FOUND OR NEW.kind = 'batch' THEN PERFORM note_train_news(); END IF;
  RETURN NULL;
END $$;
CREATE TRIGGER leave_train AFTER UPDATE OF verdict ON operations FOR EACH ROW
  WHEN (NEW.kind IN ('integration', 'batch') AND OLD.verdict IS NULL AND NEW.verdict IS NOT NULL)
  EXECUTE FUNCTION leave_train();

ALTER TABLE queue DROP CONSTRAINT queue_kind_check,
  ADD CONSTRAINT queue_kind_check CHECK (kind IN ('push', 'merge', 'attach', 'batch')) NOT VALID;
CREATE UNIQUE INDEX operations_batch ON operations (kind) WHERE kind = 'batch' AND verdict IS NULL;

CREATE TABLE runs (
  id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  path        text COLLATE "C" NOT NULL,
  check_name  text NOT NULL,
  definition  jsonb NOT NULL,
  digest      text NOT NULL,
  subject     text NOT NULL,
  -- For an incremental check.
  before      text,
  -- What a runner fetches. Its tree is the subject.
  commit      text NOT NULL,
  state       text NOT NULL DEFAULT 'queued' CHECK (state IN ('queued', 'running', 'passed', 'failed', 'cancelled')),
  -- Runners take the lowest first. An early run has none, and comes last.
  rank        bigint,
  -- The planner does not cancel a run that a person retried, nor an early run while its integration waits.
  is_retried  boolean NOT NULL DEFAULT false,
  early_for   text,
  try         integer NOT NULL DEFAULT 0,
  retries     integer NOT NULL,
  failures    integer NOT NULL DEFAULT 0,
  losses      integer NOT NULL DEFAULT 0,
  is_halted   boolean NOT NULL DEFAULT false,
  exit_code   integer,
  reason      text,
  landed      boolean NOT NULL DEFAULT false,
  -- The token, and the process, that have its present try.
  runner      text,
  runner_id   text,
  heard_at    timestamptz,
  began_at    timestamptz,
  -- The log runs on from try to try. These count its bytes, and where the present try's began.
  log_bytes   bigint NOT NULL DEFAULT 0,
  log_start   bigint NOT NULL DEFAULT 0,
  log_parts   integer NOT NULL DEFAULT 0,
  log_tail    text NOT NULL DEFAULT '',
  created_at  timestamptz NOT NULL DEFAULT now(),
  started_at  timestamptz,
  finished_at timestamptz,
  CHECK ((finished_at IS NULL) = (state IN ('queued', 'running')))
);
CREATE UNIQUE INDEX runs_subject ON runs (subject, digest, coalesce(before, ''));
CREATE INDEX runs_live ON runs (rank, id) WHERE finished_at IS NULL;
CREATE INDEX runs_finished ON runs (finished_at) WHERE finished_at IS NOT NULL;
CREATE INDEX runs_retryable ON runs (id) WHERE state = 'failed' OR is_halted;

CREATE TABLE run_proposals (
  run_id      bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
  proposal_id bigint NOT NULL,
  -- The proposal's head when the run was last wanted for it.
  head        text,
  PRIMARY KEY (run_id, proposal_id)
);
CREATE INDEX run_proposals_proposal ON run_proposals (proposal_id, run_id);

-- `upto` is the offset in the whole log at which this piece ends.
CREATE TABLE run_logs (
  run_id bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
  upto   bigint NOT NULL,
  bytes  bytea NOT NULL,
  PRIMARY KEY (run_id, upto)
);

-- Tells the planner how many runs can go on at once, and people that none can. Nothing else depends on it.
CREATE UNLOGGED TABLE runners (
  id      text PRIMARY KEY,
  name    text NOT NULL,
  token   text NOT NULL,
  paths   text[] NOT NULL,
  jobs    integer NOT NULL,
  seen_at timestamptz NOT NULL DEFAULT now()
);
