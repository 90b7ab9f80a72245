-- Up Migration

-- What the policies make of the files of a change that is too large to walk under the write lock.
-- The key is a digest of the change's trees and commits, and of the policies' versions.
CREATE TABLE studies (
  key      text PRIMARY KEY,
  findings jsonb NOT NULL,
  used_at  timestamptz NOT NULL DEFAULT now()
);
