-- Up Migration

CREATE TABLE proposals (
  id             bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  path           text COLLATE "C" NOT NULL,
  owner          text NOT NULL,
  topic          text,
  stage          text NOT NULL DEFAULT 'active' CHECK (stage IN ('active', 'integrated', 'closed')),
  revision       integer NOT NULL DEFAULT 1,
  head           text NOT NULL,
  -- These four describe the head as it was published. `files` is only the first of them, for warnings of overlap.
  title          text NOT NULL,
  base           text,
  commits        text[] NOT NULL,
  files          text[] NOT NULL,
  -- The rest belong to the head, and a new head clears them.
  provenance     jsonb,
  integrators    text[] NOT NULL DEFAULT '{}',
  fence          bigint,
  integration_id text,
  missing        jsonb NOT NULL DEFAULT '[]',
  candidates     jsonb NOT NULL DEFAULT '[]',
  landed_commit  text,
  created_at     timestamptz NOT NULL DEFAULT now(),
  updated_at     timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX proposals_active ON proposals (path, owner) WHERE stage = 'active';
CREATE UNIQUE INDEX proposals_topic ON proposals (path, owner, topic) WHERE stage = 'active';
CREATE INDEX proposals_owner ON proposals (path, owner, id);

-- An active proposal's state is that of its integration, however that was ended, so the two cannot disagree.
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

-- Who first published each commit. Building on someone's draft does not make its commits one's own.
CREATE TABLE commit_pushers (
  commit text PRIMARY KEY,
  name   text NOT NULL,
  kind   text NOT NULL
);

-- Commits that entered a view beside its first-parent line, and the merge or squash that brought them.
CREATE TABLE merged_commits (
  path   text COLLATE "C" NOT NULL,
  commit text NOT NULL,
  via    text NOT NULL,
  PRIMARY KEY (path, commit, via)
);

-- The steps of a reflog that may bring in history which the database does not list.
CREATE INDEX reflog_anchor ON reflog (path, id) WHERE old_commit IS NULL OR reason <> 'landed';
CREATE INDEX reflog_operation ON reflog (operation_id) WHERE operation_id IS NOT NULL;
