-- Up Migration

-- Nearly every operation is done, so asking for the others must not read them all.
CREATE INDEX operations_not_done ON operations (state, seq) WHERE state <> 'done';

-- Without this, a session that claims to be a replica would skip the trigger.
ALTER TABLE audit_log ENABLE ALWAYS TRIGGER append_only;

-- Temporal lists a worker for minutes after its death, so readiness asks here. Nothing else depends on it.
CREATE UNLOGGED TABLE workers (
  id      uuid PRIMARY KEY,
  name    text NOT NULL,
  seen_at timestamptz NOT NULL DEFAULT now()
);
