-- Read scopes: where a token may read.

ALTER TABLE tokens ADD read_paths text[] NOT NULL DEFAULT '{/}';

-- These two find the directory that a commit belongs to.
CREATE INDEX merged_commits_commit ON merged_commits (commit);
CREATE INDEX runs_commit ON runs (commit);

-- Whoever reads the directory may read the LFS object: a limited token sent its bytes there, or its pointer was found there.
CREATE TABLE lfs_places (
  oid  text NOT NULL,
  path text COLLATE "C" NOT NULL,
  PRIMARY KEY (oid, path)
);
