-- Up Migration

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
