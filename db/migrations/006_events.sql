-- Up Migration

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
