-- Up Migration

-- Every object that a purge has removed, and the one that took its place. None of them may be stored again.
CREATE TABLE purged_objects (
  id           text COLLATE "C" PRIMARY KEY,
  type         text NOT NULL,
  new_id       text NOT NULL,
  operation_id text NOT NULL
);
