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
