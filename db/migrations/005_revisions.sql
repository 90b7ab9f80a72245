-- Up Migration

-- ==== Revisions and stacks ====

ALTER TABLE proposals
  -- `[{name, kind}]`, and it only grows: every owner, and whoever pushed a commit that a later revision rewrote.
  -- Whoever first published one of its present commits is an author too, and is in `commit_pushers`.
  ADD authors       jsonb NOT NULL DEFAULT '[]',
  -- Pushed with `-o stack`. Its `base` is then its parent's head, and `commits` and `files` are its own alone.
  ADD stacked       boolean NOT NULL DEFAULT false,
  ADD parent_id     bigint REFERENCES proposals,
  ADD keeps_draft   boolean NOT NULL DEFAULT false,
  ADD closed_reason text,
  -- What a rewrite of its commits would keep. Null if an earlier release published them.
  ADD stamps        text[];
CREATE INDEX proposals_parent ON proposals (parent_id) WHERE parent_id IS NOT NULL;

UPDATE proposals SET authors = jsonb_build_array(jsonb_build_object('name', owner, 'kind', tokens.kind))
FROM tokens WHERE tokens.name = owner;

-- Every head that a proposal has had, numbered from 1. GC keeps those of an active proposal.
CREATE TABLE proposal_revisions (
  proposal_id bigint NOT NULL REFERENCES proposals,
  number      integer NOT NULL,
  head        text NOT NULL,
  base        text,
  commits     text[] NOT NULL,
  title       text NOT NULL,
  pusher      text NOT NULL,
  created_at  timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (proposal_id, number)
);
CREATE INDEX proposal_revisions_head ON proposal_revisions (head);

-- Earlier heads were not kept from GC, so the present one is the first.
INSERT INTO proposal_revisions SELECT id, 1, head, base, commits, title, owner, created_at FROM proposals;

-- Commits that a proposal had, and that its present revision has not.
CREATE TABLE superseded_commits (
  commit      text NOT NULL,
  proposal_id bigint NOT NULL REFERENCES proposals,
  PRIMARY KEY (commit, proposal_id)
);

-- ==== What a review counts for ====

-- A file's name can be too long for an index.
CREATE FUNCTION keys_of_files(files text[]) RETURNS bigint[] LANGUAGE sql IMMUTABLE
  RETURN ARRAY(SELECT hashtextextended(file COLLATE "C", 0) FROM unnest(files) file);

ALTER TABLE reviews
  -- A review is of the change from `base` to `head`. Null stands for the empty tree.
  ADD base      text,
  -- The rest are for requests for changes.
  ADD hold      boolean NOT NULL DEFAULT false,
  ADD lifted_by text,
  -- What the change did to each file. Null if an earlier release stored the review.
  ADD edits     jsonb,
  -- Finds it from other proposals that change these files. Null once it is lifted, or its proposal has landed.
  ADD file_keys bigint[];
CREATE INDEX reviews_files ON reviews USING gin (file_keys) WITH (fastupdate = off) WHERE file_keys IS NOT NULL;

UPDATE reviews SET base = proposals.base FROM proposals WHERE proposals.id = proposal_id AND proposals.head = reviews.head;

UPDATE reviews SET lifted_by = reviewer WHERE decision = 'request-changes' AND EXISTS (
  SELECT FROM reviews later
  WHERE later.head = reviews.head AND later.reviewer = reviews.reviewer AND later.decision = 'approve' AND later.id > reviews.id
);

-- A request that a new head has ended stays ended, unless that very head comes back.
UPDATE reviews SET edits = '[]' FROM proposals
WHERE proposals.id = proposal_id AND decision = 'request-changes' AND (stage <> 'active' OR proposals.head <> reviews.head);

UPDATE reviews SET file_keys = keys_of_files(files) FROM proposals
WHERE proposals.id = proposal_id AND decision = 'request-changes' AND lifted_by IS NULL AND edits IS NULL;
