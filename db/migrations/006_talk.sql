-- Up Migration

-- ==== Tokens ====

ALTER TABLE tokens
  ADD groups       text[] NOT NULL DEFAULT '{}',
  -- How long it was last given. A renewal that names no time gives it as long again.
  ADD life_seconds integer,
  -- The secret that the last rotation replaced, and the end of its overlap.
  ADD former_hash  bytea UNIQUE,
  ADD former_until timestamptz;

UPDATE tokens SET life_seconds = greatest(1, extract(epoch FROM expires_at - created_at)) WHERE expires_at IS NOT NULL;

-- ==== Overrides, and what blocked proposals wait for ====

ALTER TABLE proposals
  -- An admin's request to land it without what it lacks. It has `waived` once that has happened.
  ADD override jsonb,
  -- For each kind in `missing`, since when it has been there.
  ADD waits    jsonb NOT NULL DEFAULT '{}';

CREATE FUNCTION note_waits() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  SELECT coalesce(jsonb_object_agg(item->>'kind', coalesce(OLD.waits->(item->>'kind'), to_jsonb(NEW.updated_at))), '{}')
  INTO NEW.waits FROM jsonb_array_elements(NEW.missing) item;
  RETURN NEW;
END $$;
CREATE TRIGGER note_waits BEFORE UPDATE OF missing ON proposals FOR EACH ROW
  WHEN (NEW.missing <> '[]' OR OLD.waits <> '{}') EXECUTE FUNCTION note_waits();
UPDATE proposals SET missing = missing WHERE stage = 'active';

-- ==== Comments ====

CREATE TABLE comments (
  id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  proposal_id bigint NOT NULL REFERENCES proposals,
  -- The first comment of its thread. Null in that comment itself.
  reply_to    bigint REFERENCES comments,
  author      text NOT NULL,
  body        text NOT NULL,
  head        text NOT NULL,
  -- The rest are for a thread's first comment. `anchor` is its place in `head`, and null for the whole proposal.
  anchor      jsonb,
  -- Its place in the last head that it was looked for in. This saves work, and outlasts the objects of `head`.
  followed    jsonb,
  resolved_by text,
  created_at  timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX comments_proposal ON comments (proposal_id, id);
