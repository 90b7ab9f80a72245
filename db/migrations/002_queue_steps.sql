-- Up Migration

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
