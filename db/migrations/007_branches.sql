-- Up Migration

-- What each mirror has put on its remote. Its address and secret are in the settings alone.
CREATE TABLE mirrors (
  name          text PRIMARY KEY,
  -- A digest of its directory and address. With another, it starts afresh.
  target        text NOT NULL,
  -- The directory of the settings, or where that has moved to since.
  path          text COLLATE "C" NOT NULL,
  -- Ids by the names of refs.
  pushed        jsonb NOT NULL DEFAULT '{}',
  -- The remote has all that had landed by then.
  synced_at     timestamptz NOT NULL DEFAULT now(),
  failures      integer NOT NULL DEFAULT 0,
  last_error    text,
  last_error_at timestamptz
);

-- What is known of a directory's branches beside their refs. A mount's branches are refs alone.
CREATE TABLE branches (
  id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  path         text COLLATE "C" NOT NULL,
  ref          text COLLATE "C" NOT NULL,
  -- The end of `ref`, as text.
  name         text COLLATE "C" NOT NULL,
  owner        text NOT NULL,
  -- The root commit where a protected branch began. Its checks see what lies outside the directory as it was there.
  start_root   text,
  is_protected boolean NOT NULL GENERATED ALWAYS AS (start_root IS NOT NULL) STORED,
  created_at   timestamptz NOT NULL DEFAULT now(),
  updated_at   timestamptz NOT NULL DEFAULT now(),
  UNIQUE (path, ref),
  FOREIGN KEY (path, ref) REFERENCES refs (path, name) ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE INDEX branches_protected ON branches (path, name) WHERE is_protected;

-- The commit that a protected branch began at and those that have entered it since, and the tip that each came with.
CREATE TABLE branch_commits (
  branch_id bigint NOT NULL REFERENCES branches ON DELETE CASCADE,
  commit    text NOT NULL,
  via       text NOT NULL,
  PRIMARY KEY (branch_id, commit)
);

-- The protected branch of its directory that a proposal is for. Null stands for main.
ALTER TABLE proposals ADD branch text COLLATE "C";
DROP INDEX proposals_topic;
CREATE UNIQUE INDEX proposals_topic ON proposals (path, owner, topic, coalesce(branch, '')) WHERE stage = 'active';

-- `SELECT *` in a view is fixed when the view is made.
DROP VIEW proposal_states;
CREATE VIEW proposal_states AS
SELECT proposals.*, integration.verdict->'refusal' AS refusal, CASE
    WHEN stage <> 'active' THEN stage
    WHEN integration.state = 'blocked' THEN 'blocked'
    WHEN integration.state = 'failed' THEN 'rejected'
    ELSE 'open'
  END AS state
FROM proposals LEFT JOIN LATERAL (
  SELECT state, verdict FROM operations WHERE id = integration_id ORDER BY attempt DESC LIMIT 1
) integration ON true;
