-- Up Migration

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
