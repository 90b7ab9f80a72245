-- Up Migration

ALTER TABLE queue DROP CONSTRAINT queue_kind_check,
  ADD CONSTRAINT queue_kind_check CHECK (kind IN ('push', 'merge', 'attach', 'batch', 'move')) NOT VALID;

-- Where a directory has gone. It counts only while nothing else is at `path`.
CREATE TABLE redirects (
  path   text COLLATE "C" PRIMARY KEY,
  target text COLLATE "C" NOT NULL
);

-- Where a view or a tombstone was before it moved, and which of that path's reflog entries are its own.
-- The reflog stays as it was written, so a move costs the same however long the history is.
CREATE TABLE former_paths (
  path       text COLLATE "C" NOT NULL,
  former     text COLLATE "C" NOT NULL,
  first_step bigint NOT NULL,
  last_step  bigint NOT NULL,
  PRIMARY KEY (path, former, last_step)
);

-- A policy that a move took from `former` to `path`. A protected branch above `former` may still have its files there.
CREATE TABLE moved_policies (
  former text COLLATE "C" NOT NULL,
  path   text COLLATE "C" NOT NULL
);

-- For a token from the settings that a move has changed: `[paths, readPaths]` as the settings had them. The moved paths
-- stand for as long as the settings say just that.
ALTER TABLE tokens ADD declared jsonb;

CREATE FUNCTION is_within(path text, directory text) RETURNS boolean LANGUAGE sql IMMUTABLE
  RETURN path COLLATE "C" = directory OR path COLLATE "C" > directory || '/' AND path COLLATE "C" < directory || '0';

CREATE FUNCTION moved_path(path text, source text, target text) RETURNS text LANGUAGE sql IMMUTABLE
  RETURN CASE WHEN is_within(path, source) THEN target || substr(path, length(source) + 1) ELSE path END;
